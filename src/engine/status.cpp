#include "engine/status.hpp"

#include "engine/cluster/aftermath.hpp"
#include "engine/cluster/submitter.hpp"
#include "engine/journal.hpp"
#include "worker/layout.hpp"

namespace felloe::engine {
namespace {

std::vector<JobUpdate> glance_at_queue(RunRecord& run) {
  if (std::ranges::none_of(run.jobs, &JobRecord::is_submitted)) return {};
  const RunRequest request = load_request(run.project, run.folder());
  std::vector<JobUpdate> news = QueueMonitor(request, QueueMonitor::Mode::glancing).look(run);
  for (const JobUpdate& update : news) run.jobs[update.task] = update.node.job;
  return news;
}

/// A token without an id is of a submission that never arrived.
bool is_in_queue(const JobRecord& job) { return job.is_submitted() && !job.batch_id.empty(); }

}  // namespace

RunRecord read_run(const fs::path& project, const std::optional<std::string>& id) {
  const std::string latest = latest_run(project);
  // Asked before the journal is read, so that a run which ends in between is not taken for dead.
  const bool alive = id.value_or(latest) == latest && driver_of(project);
  RunRecord run = read_journal(project, id.value_or(latest));
  if (alive && !run.finished) return run;
  glance_at_queue(run);
  const bool was_finished = run.finished;
  run.finished = std::ranges::none_of(run.jobs, is_in_queue);
  for (JobRecord& job : run.jobs) {
    if (!was_finished && job.started_ms > 0) {
      run.time = std::max(run.time, Duration(job.started_ms - run.started_ms) + job.time);
    }
    if (job.has_ended() || is_in_queue(job)) continue;
    job.state = run.finished ? State::cancelled : State::pending;
    job.reason = "felloe was killed, or could not write its journal; `felloe resume` goes on";
  }
  return run;
}

std::vector<Diagnostic> take_over_from_last_run(const fs::path& project) {
  const RunRecord last{.project = project,
                       .id = std::to_string(parse_int(next_run_id(project)).value_or(1) - 1)};
  // A driver that ends in good order removes its ledger.
  const bool was_killed =
      is_file(worker::process_ledger(project)) && contains(run_ids(project), last.id);
  if (!was_killed && !is_folder(batch_folder(last))) return {};
  RunRecord run = read_journal(project, last.id);
  const std::vector<JobUpdate> news = glance_at_queue(run);
  const auto is_there = [&](const JobRecord& job) {
    if (!job.reason.starts_with(silence_of(run.batch_name))) return is_in_queue(job);
    return Submitter(load_request(project, run.folder()), run.id).has(job.batch_token);
  };
  if (const auto count = std::ranges::count_if(run.jobs, is_there); count > 0) {
    throw Error("run {} still has {} on {}", run.id, counted(count, "job"), run.batch_name)
        .fix("follow it with `felloe resume`, or end it with `felloe cancel`");
  }
  std::vector<Diagnostic> warnings = clear_up_after_driver(run);
  if (news.empty()) return warnings;
  const RunRequest request = load_request(project, run.folder());
  for (const JobUpdate& update : news) append(warnings, clear_up_after(request, update));
  return warnings;
}

}  // namespace felloe::engine
