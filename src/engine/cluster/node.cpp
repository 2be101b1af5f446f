#include "engine/cluster/node.hpp"

#include <unistd.h>

#include <csignal>

#include "base/process/relay.hpp"
#include "engine/admission.hpp"
#include "engine/cluster/aftermath.hpp"
#include "engine/cluster/job_guard.hpp"
#include "engine/device_pool.hpp"
#include "engine/journal.hpp"
#include "engine/local_executor.hpp"

namespace felloe::engine {
namespace {

using namespace std::chrono_literals;

gpu::Devices allocated_devices(const RunRequest& request, const pipeline::GpuDemand& demand) {
  if (demand.max == 0) return {};
  DevicePool given(request.batch->devices(demand, request.settings.gpus));
  return given.take(demand, 1).value_or(gpu::Devices());
}

/// The driver's last lines may be slow to arrive on this host.
RunRecord journal_with(const fs::path& project, const std::string& id, std::size_t task,
                       const std::string& token) {
  for (const Deadline deadline = deadline_after(1min);; pause_for(1s)) {
    RunRecord run = read_journal(project, id);
    const JobRecord& job = run.jobs.at(task);
    if (job.batch_token == token || job.has_ended() || has_passed(deadline)) return run;
  }
}

Error not_awaited(const RunRecord& run) {
  return Error("run {} no longer waits for this job", run.id);
}

/// A submission whose driver was killed may arrive after the next run has begun.
void refuse_if_outrun(const RunRecord& run) {
  if (parse_int(latest_run(run.project)) > parse_int(run.id)) throw not_awaited(run);
}

/// One life of a submitted job. The batch system may give it several.
class NodeJob {
 public:
  NodeJob(RunRecord run, std::size_t task)
      : run_(std::move(run)),
        task_(task),
        request_(load_request(run_.project, run_.folder())),
        job_(request_.job(task)),
        allocation_(request_.batch->allocation(inherited_environment())),
        node_{run_.jobs[task]} {}

  bool work() {
    if (!node_.job.has_ended()) live();
    if (!is_success(node_.job.state)) return false;
    // A failure that is not known here yet is found by the jobs that it keeps from starting.
    const auto hindrance =
        job_.spec.always && request_.settings.detach ? look_for_hindrance() : std::nullopt;
    return !hindrance || !run_.jobs[*hindrance].has_ended();
  }

 private:
  void live() {
    refuse_if_outrun(run_);
    const JobLease lease(run_.project, job_.id, node_.job.batch_token,
                         [] { ::kill(::getpid(), SIGTERM); });
    refuse_if_outrun(run_);  // A run that began just now has not seen the lease.
    const JobGuard guard(lease);
    // An earlier life, on a node that was given up, may have come to a good end.
    if (const auto earlier = read_node_status(run_, node_.job);
        earlier && is_success(earlier->job.state)) {
      node_ = *earlier;
      return;
    }
    report_arrival();
    if (const auto reason = job_.spec.always ? std::nullopt : why_skipped()) {
      node_.job.state = State::skipped;
      node_.job.reason = *reason;
    } else {
      execute(lease);
    }
    write_node_status(run_, node_);
    if (node_.job.state == State::failed && stops_the_run()) announce_stop(run_, task_);
  }

  void report_arrival() {
    if (!allocation_.id.empty()) node_.job.batch_id = allocation_.id;
    // The user's options may have sent it anywhere.
    std::error_code unknown;
    const std::string errors = fs::read_symlink("/proc/self/fd/2", unknown);
    if (const auto status = file_status(errors); status && status->type == FileStatus::Type::file) {
      node_.output = errors;
      node_.output_from = status->size;
    }
    write_node_status(run_, node_);
  }

  std::optional<std::size_t> look_for_hindrance() {
    refresh_node_statuses(run_);
    return hindrance_of(request_, task_, [this](std::size_t task) {
      JobRecord& other = run_.jobs[task];
      const auto status = other.is_submitted() ? read_node_status(run_, other) : std::nullopt;
      if (status) other = status->job;
      return other.state;
    });
  }

  /// A batch system is not trusted with this: it may take a need that it has forgotten for a
  /// success.
  std::optional<std::string> why_skipped() {
    const QueueLimits limits(request_);
    const Deadline deadline = deadline_after(limits.grace());
    for (; const auto hindrance = look_for_hindrance(); pause_for(limits.poll / 5)) {
      const JobRecord& other = run_.jobs[*hindrance];
      if (other.has_ended() || has_passed(deadline)) return skipped_behind(other);
    }
    const auto culprit = announced_stop(run_);
    return culprit ? std::optional(skipped_after(run_.jobs.at(*culprit))) : std::nullopt;
  }

  /// The driver would take a while to learn of the failure, and queued jobs would start meanwhile.
  /// If the job may be submitted again, only the driver can tell whether the failure counts.
  bool stops_the_run() const {
    return !request_.settings.keep_going && !request_.settings.detach &&
           job_.spec.batch->resubmits == 0;
  }

  void execute(const JobLease& lease) {
    const auto began = Clock::now();
    JobRecord& record = node_.job;
    const int earlier_attempts = std::max(record.attempts, allocation_.restarts);
    record.state = State::running;
    record.reason.clear();
    record.started_ms = now_ms();
    record.hosts = allocation_.hosts;
    write_node_status(run_, node_);

    worker::Outcome outcome{.result = {.log = record.log}};
    try {
      check_restarts();
      worker::JobSlot slot = slot_for(lease, earlier_attempts);
      record.gpus = labels_of(slot.gpus);
      outcome = LocalExecutor(request_, LocalExecutor::Place::node).run_job(task_, std::move(slot));
    } catch (const Error& error) {
      outcome.error = error;
      File::append_to(run_.log_of(record)).write(render(error));
    }
    if (lease.is_lost()) throw Interrupted();
    take_outcome(record, outcome);
    if (!outcome.cached) record.attempts += earlier_attempts;
    record.time = elapsed_since(began);
    if (outcome.error) node_.errors = outcome.error->diagnostics();
  }

  void check_restarts() const {
    const int budget = job_.spec.batch->resubmits;
    if (budget == 0 || allocation_.restarts <= budget) return;
    throw Error("{} job {} was requeued {} times", request_.batch->name(), node_.job.batch_id,
                allocation_.restarts)
        .fix(fmt::format("raise {}.resubmits", job_.spec.batch->system));
  }

  worker::JobSlot slot_for(const JobLease& lease, int earlier_attempts) {
    return {.log = node_.job.log,
            .cpus = job_.spec.cpus.value_or(allocation_.cpus),
            .gpus = allocated_devices(request_, job_.spec.gpus),
            .gpus_found =
                fmt::format("{} gave it {}", request_.batch->name(),
                            describe(allocated_devices(request_, {.max = job_.spec.gpus.max}))),
            .in_allocation = true,
            .partition = allocation_.partition,
            .on_attempt =
                [this, earlier_attempts](int attempt, const std::string&) {
                  const std::scoped_lock lock(mutex_);
                  node_.job.attempts = earlier_attempts + attempt;
                  write_node_status(run_, node_);
                },
            .on_success =
                [this, &lease] {
                  if (lease.is_lost() || is_being_ended()) throw Interrupted();
                },
            .on_warning =
                [this](const Diagnostic& warning) {
                  const std::scoped_lock lock(mutex_);
                  node_.warnings.push_back(warning);
                }};
  }

  /// The system writes why before it signals anything, on any node. After a restart, those words
  /// may be from the node of an earlier life, which has come back.
  bool is_being_ended() const {
    return allocation_.restarts == 0 &&
           request_.batch->failure({.id = allocation_.id}, captured_output(run_, node_));
  }

  RunRecord run_;
  const std::size_t task_;
  const RunRequest request_;
  const pipeline::Job& job_;
  const batch::Allocation allocation_;
  NodeStatus node_;
  std::mutex mutex_;  ///< For `node_`, while the job's threads run.
};

}  // namespace

bool work_on_node(const fs::path& project, const std::string& id, std::size_t task,
                  const std::string& token) {
  const std::jthread relay = relay_user_signals();
  expect_announcements();
  RunRecord run = journal_with(project, id, task, token);
  const JobRecord& job = run.jobs[task];
  if (job.batch_token != token || (job.has_ended() && !is_success(job.state))) {
    throw not_awaited(run);
  }
  return NodeJob(std::move(run), task).work();
}

RunRecord close_run(const fs::path& project, const std::string& id) {
  // Its journal has one writer at a time, and `resume` may be following it.
  while (latest_run(project) == id && driver_of(project)) pause_for(1s);
  RunRecord run = read_journal(project, id);
  if (run.finished) return run;
  const RunRequest request = load_request(project, run.folder());
  const Journal journal(run);
  for (QueueMonitor monitor(request, QueueMonitor::Mode::closing);
       std::ranges::any_of(run.jobs, &JobRecord::is_submitted); pause_for(monitor.pause())) {
    for (const JobUpdate& update : monitor.look(run)) {
      journal.note(update.task, run.jobs[update.task] = update.node.job);
      complete_log(run, update.node);
      if (latest_run(project) != id) continue;
      for (const Diagnostic& warning : clear_up_after(request, update)) {
        File::append_to(run.log_of(update.node.job)).write(render(warning, Severity::warning));
      }
    }
  }
  run.finished = true;
  run.time = Duration(now_ms() - run.started_ms);
  journal.finish(run);
  return run;
}

}  // namespace felloe::engine
