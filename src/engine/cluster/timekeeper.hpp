// The process that stays behind on the submitting host when a run is detached. A batch job could
// not do its work, since the nodes may be what is missing.
#pragma once

#include "engine/records.hpp"
#include "engine/run_request.hpp"

namespace felloe::engine {

/// Starts one, if the run has a job with `max_pending` or something to do on its finish.
void start_timekeeper(const RunRequest& request, const RunRecord& run);

/// Cancels the jobs that wait too long or can never start. If the closing job does not start
/// either, this closes the run in its place, and returns it. It gives up with an Error once the
/// batch system has been silent for the run's patience.
std::optional<RunRecord> keep_time(const fs::path& project, const std::string& id);

/// For when that process was killed: if nothing has happened in the latest run for longer than one
/// of its jobs may wait, cancels that job and returns true.
bool cancel_overdue_jobs(const fs::path& project);

}  // namespace felloe::engine
