#pragma once

#include "engine/cluster/queue_monitor.hpp"

namespace felloe::engine {

/// Does for a job that was ended from outside what a worker does for one that fails under its eyes:
/// stops what is left of it, sets its old exports aside, and retracts a success that --force has
/// disproved. Whoever first learns of the end calls this, unless a later run has begun. Returns the
/// warnings.
std::vector<Diagnostic> clear_up_after(const RunRequest& request, const JobUpdate& update);

/// For a run whose driver was killed: sets aside the old exports of the jobs that it was running on
/// its own machine. Returns the warnings.
std::vector<Diagnostic> clear_up_after_driver(const RunRecord& run);

}  // namespace felloe::engine
