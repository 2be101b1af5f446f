#pragma once

#include "engine/records.hpp"
#include "engine/run_request.hpp"

namespace felloe::cli {

/// Runs `[options] on-finish` for a run that has ended, unless another felloe has done so. `is_ok`
/// and `reports` are what the script is told. Throws an Error if it fails.
void run_on_finish(const engine::RunRequest& request, const engine::RunRecord& run, bool is_ok,
                   const fs::path& reports);

}  // namespace felloe::cli
