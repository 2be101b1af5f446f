// What a job's outputs were made from.
#pragma once

#include "base/file.hpp"
#include "pipeline/job.hpp"
#include "worker/sources.hpp"

namespace felloe::worker {

/// The facts of the jobs that `job` needs, however remotely, by id. Those with none are left out.
Value lineage(const fs::path& project, const pipeline::Job& job);

/// `commit`, `dirty`, `version` and `url` of the repository that holds `folder`; null if none does.
Value checkout_facts(const fs::path& folder, const Exclusions& exclusions);

}  // namespace felloe::worker
