#pragma once

#include "report/run_summary.hpp"

namespace felloe::report {

/// Sets each failure's `last_time` and `is_new`, from the project's earlier runs. Those that cannot
/// be read are passed over.
void recall_last_time(const engine::RunRecord& run, std::vector<Incident>& failures);

}  // namespace felloe::report
