#pragma once

#include "worker/cache/cache_key.hpp"
#include "worker/cache/git.hpp"
#include "worker/job_context.hpp"

namespace felloe::worker {

/// The files that a job reads, at one moment. They compare unequal after any write to one of them.
struct Snapshot {
  store::Tree source;
  std::optional<GitState> git;  ///< If the build may read a version from it.
  Inputs inputs;
  fs::path project;

  /// Apart from new inputs that are among the job's `own` files, which are absolute paths.
  bool same_files(const Snapshot& earlier, const std::set<std::string>& own = {}) const;
};

Snapshot take_snapshot(const JobContext& context, const actions::ActionInputs& inputs);

Toolchain::Fingerprints fingerprint_tools(JobContext& context, const actions::ActionInputs& inputs);

CacheKey make_key(JobContext& context, const actions::ActionInputs& inputs,
                  const Snapshot& snapshot);

/// Fills `work` with exactly the snapshot's source. False if a file has changed since.
bool make_private_copy(const JobContext& context, const actions::Source& source,
                       const Snapshot& snapshot);

}  // namespace felloe::worker
