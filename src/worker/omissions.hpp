// What a build would have in the user's shell, and lacks in a job.
#pragma once

#include "worker/job_context.hpp"

namespace felloe::worker {

/// Warns of each variable that is set, that the build files read, and that the job does not get;
/// and of each submodule that is empty. `files` are those of `source`.
void warn_of_omissions(JobContext& context, const actions::Source& source,
                       const store::Tree& files);

/// Throws an Error if some of those files are only pointers of Git LFS, unless a `git` step has
/// been told to leave them so.
void refuse_lfs_pointers(const JobContext& context, const actions::Source& source,
                         const store::Tree& files);

}  // namespace felloe::worker
