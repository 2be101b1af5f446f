// What a job that has just succeeded has left behind.
#pragma once

#include "store/tree.hpp"
#include "worker/job_context.hpp"

namespace felloe::worker {

/// What hashing a job's outputs shows about them.
struct OutputScan {
  store::Tree tree;
  bool holds_project_path = false;  ///< Or that of one of its toolkits.
  bool links_outside = false;
  std::string secret;  ///< Where a secret that they hold came from; empty if they hold none.
};

struct Examined {
  Result result;  ///< All but its key and its footprint.
  OutputScan outputs;
};

/// Reads each output once. `key` is empty for a job that is not cached. Throws an Error if
/// $FELLOE_VALUES is malformed or holds a secret.
Examined examine_outputs(const JobContext& context, const actions::ActionResult& produced,
                         const Digest& key);

}  // namespace felloe::worker
