#pragma once

#include "pipeline/job.hpp"
#include "worker/result.hpp"

namespace felloe::worker {

/// A job that this one needs, as its result file tells.
struct Upstream {
  const pipeline::Need* need;
  JobFolder folder;
  Result result;  ///< Not `succeeded` if it has none.
};

std::vector<Upstream> read_upstream(const fs::path& project, const pipeline::Job& job);

/// The value of `steps.X.…`: that of X's one job, or a list over several.
Value upstream_value(const fs::path& project, const std::vector<Upstream>& upstream,
                     const Strings& path);

}  // namespace felloe::worker
