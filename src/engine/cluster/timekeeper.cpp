#include "engine/cluster/timekeeper.hpp"

#include "base/process/process.hpp"
#include "base/process/self.hpp"
#include "engine/cluster/node.hpp"
#include "engine/cluster/queue_monitor.hpp"
#include "engine/cluster/submitter.hpp"
#include "engine/journal.hpp"
#include "engine/status.hpp"

namespace felloe::engine {
namespace {

bool limits_waiting(const RunRequest& request) {
  return std::ranges::any_of(request.selected, [&](pipeline::JobIndex index) {
    return max_pending(request.plan.jobs[index]).has_value();
  });
}

void give_up(const RunRequest& request, const RunRecord& run, const JobRecord& job,
             const std::vector<Diagnostic>& why) {
  write_verdict(run, job, why);
  RunQueue(*request.batch, run).cancel({job});
}

/// It keeps its own record of the run, and leaves the journal to whoever closes that.
class Timekeeper {
 public:
  explicit Timekeeper(RunRecord run)
      : run_(std::move(run)),
        request_(load_request(run_.project, run_.folder())),
        limits_(request_),
        monitor_(request_, QueueMonitor::Mode::following),
        submitter_(request_, run_.id) {}

  std::optional<RunRecord> work() {
    for (Deadline patience = deadline_after(limits_.patience); is_open(); pause_for(limits_.poll)) {
      try {
        if (!follow_jobs() && is_left_to_it()) {
          submitter_.cancel_all();
          return close_run(run_.project, run_.id);
        }
        patience = deadline_after(limits_.patience);
      } catch (const Error&) {
        if (has_passed(patience)) throw;
      }
    }
    return std::nullopt;
  }

 private:
  /// The folder may also have been emptied and used anew.
  bool is_open() const {
    const RunRecord now = read_journal(run_.project, run_.id);
    return !now.finished && now.started_ms == run_.started_ms;
  }

  /// False once they have all ended.
  bool follow_jobs() {
    for (const JobUpdate& update : monitor_.look(run_)) {
      const JobRecord& job = update.node.job;
      if (job.reason.starts_with(silence_of(run_.batch_name))) throw Error(update.node.errors);
      if (update.needs_cancelling) give_up(request_, run_, job, update.node.errors);
      run_.jobs[update.task] = job;
    }
    return std::ranges::any_of(run_.jobs, &JobRecord::is_submitted);
  }

  bool is_left_to_it() {
    using enum batch::Status::Phase;
    if (!closer_due_) closer_due_ = deadline_after(limits_.grace());
    if (latest_run(run_.project) == run_.id && driver_of(run_.project)) return false;
    const batch::Status::Phase closer = submitter_.phase_of_closer();
    const bool is_coming =
        closer == queued ? !has_passed(closer_due_) : closer != ended && closer != forgotten;
    return !is_coming && is_open();
  }

  RunRecord run_;
  const RunRequest request_;
  const QueueLimits limits_;
  QueueMonitor monitor_;
  const Submitter submitter_;
  Deadline closer_due_;
};

/// Each submission, start and end of a job writes there.
Duration time_without_news(const RunRecord& run) {
  std::int64_t latest_ns = 0;
  for (const std::string& name : list_folder(batch_folder(run))) {
    latest_ns = std::max(latest_ns,
                         file_status(batch_folder(run) / name).value_or(FileStatus()).modified_ns);
  }
  return Duration(now_ms() - (latest_ns / 1'000'000));
}

}  // namespace

void start_timekeeper(const RunRequest& request, const RunRecord& run) {
  if (!limits_waiting(request) && request.settings.on_finish.empty()) return;
  Command command{own_command(), "/", Submitter(request, run.id).environment_for(nullptr)};
  append(command.argv, {"internal", "keep-time", run.project, run.id});
  const File log = File::append_to(batch_folder(run) / "timekeeper.out");
  const ExitStatus status =
      run_process(command, {.output = {.file = &log}, .spares_daemons = true});
  if (!status.ok()) throw Error("it {}", status.describe());
}

std::optional<RunRecord> keep_time(const fs::path& project, const std::string& id) {
  return Timekeeper(read_journal(project, id)).work();
}

bool cancel_overdue_jobs(const fs::path& project) {
  const Strings ids = run_ids(project);
  if (ids.empty() || !is_folder(batch_folder({project, ids.front()})) || driver_of(project) ||
      read_journal(project, ids.front()).finished) {
    return false;
  }
  const RunRequest request = load_request(project, RunRecord{project, ids.front()}.folder());
  if (!limits_waiting(request)) return false;
  const RunRecord run = read_run(project, ids.front());
  if (run.count(State::running) > 0) return false;
  const Duration quiet = time_without_news(run);
  const auto has_ended = [&](std::size_t need) { return run.jobs[need].has_ended(); };
  bool has_cancelled = false;
  for (std::size_t task = 0; task < run.jobs.size(); ++task) {
    const JobRecord& job = run.jobs[task];
    if (!job.is_submitted() || quiet <= max_pending(request.job(task)).value_or(quiet) ||
        !std::ranges::all_of(request.needs(task), has_ended)) {
      continue;
    }
    give_up(request, run, job, {waited_too_long(request, task, job)});
    has_cancelled = true;
  }
  return has_cancelled;
}

}  // namespace felloe::engine
