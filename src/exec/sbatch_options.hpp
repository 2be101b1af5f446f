// What a job asks of Slurm.
#pragma once

#include "pipeline/job.hpp"

namespace felloe::exec::slurm {

/// `own`, then the job's resources and `slurm` keys as options, then its `slurm.options`, each
/// winning over those before. A dependency of the user's is added to one in `own`.
Value options_for(const pipeline::Job& job, Value own);

/// For a small job of felloe's own beside `job`: where it may run, and none of its resources.
Value options_beside(const pipeline::Job& job, Value own);

/// How often the job may be submitted again after its node failed or it was preempted.
int resubmits_of(const pipeline::Job& job);

}  // namespace felloe::exec::slurm
