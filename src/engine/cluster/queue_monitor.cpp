#include "engine/cluster/queue_monitor.hpp"

#include "engine/admission.hpp"
#include "engine/cluster/run_queue.hpp"

namespace felloe::engine {
namespace {

using namespace std::chrono_literals;

void end(JobUpdate& update, batch::Failure failure) {
  JobRecord& job = update.node.job;
  job.state = failure.was_cancelled ? State::cancelled : State::failed;
  job.reason = failure.why.message;
  update.node.errors = {std::move(failure.why)};
  update.was_ended = true;
  update.blames_cluster = failure.blames_cluster;
}

/// For a job that ended, or is forgotten, without having written how it went.
batch::Failure lost(std::string_view system, const JobRecord& job, std::string_view state,
                    std::string_view output) {
  Diagnostic why{
      .message =
          state.empty()
              ? fmt::format("{0} job {1} is lost: {0} has forgotten it, and it left no result",
                            system, job.batch_id)
              : fmt::format("{} job {} ended ({}) and left no result", system, job.batch_id,
                            state)};
  if (const auto said = lines(trim(output)); !said.empty()) {
    why.notes.push_back(fmt::format("it said: {:.300}", said.back()));
  }
  if (job.started_ms == 0 && state.empty()) {
    why.message += "; it never started, so it was probably cancelled";
  }
  if (job.attempts == 0 && !state.empty()) {
    why.fix = "the project's folder and felloe itself must be at the same paths on the nodes";
  }
  return {why};
}

/// It has not ended, whatever its note says: it may yet be requeued.
void hold(JobUpdate& update, State state, std::string reason = {}) {
  update.node.job.state = state;
  update.node.job.reason = std::move(reason);
  update.node.errors.clear();
}

}  // namespace

QueueLimits::QueueLimits(const RunRequest& request) {
  std::optional<Duration> least_poll;
  std::optional<Duration> least_patience;
  const auto lower = [](auto& least, auto value) {
    if (value && (!least || *value < *least)) least = value;
  };
  for (const pipeline::JobIndex index : request.selected) {
    const auto& spec = request.plan.jobs[index].spec.batch;
    if (!spec) continue;
    lower(least_poll, spec->poll);
    lower(least_patience, spec->patience);
    lower(max_queued, spec->max_queued);
  }
  poll = least_poll.value_or(5s);
  patience = least_patience.value_or(30min);
}

std::optional<Duration> max_pending(const pipeline::Job& job) {
  if (!job.spec.batch) return std::nullopt;
  return parse_duration(job.keys[job.spec.batch->system]["max-pending"].string_or(""));
}

Diagnostic waited_too_long(const RunRequest& request, std::size_t task, const JobRecord& job) {
  const std::string& system = request.job(task).spec.batch->system;
  return {.message = fmt::format("{} job {} was still pending{} after its {}.max-pending of {}",
                                 request.batch->name(), job.batch_id,
                                 job.reason.empty() ? "" : " (" + job.reason + ")", system,
                                 request.job(task).keys[system]["max-pending"].string()),
          .fix = "check that the nodes it needs are up, or give it more time"};
}

std::vector<JobUpdate> QueueMonitor::look(RunRecord run) {
  if (std::ranges::none_of(run.jobs, &JobRecord::is_submitted)) return {};
  if (Clock::now() >= next_question_) ask_system(run);
  refresh_node_statuses(run);
  since_before_ = std::exchange(since_, {});
  std::vector<JobUpdate> news;
  for (std::size_t task = 0; task < run.jobs.size(); ++task) {
    JobRecord& job = run.jobs[task];
    if (!job.is_submitted()) continue;
    JobUpdate update{task, read_node_status(run, job).value_or(NodeStatus{job})};
    judge(run, update);
    const JobRecord& now = update.node.job;
    if (now.has_ended()) place_in_order(run, update);
    auto& warnings = update.node.warnings;
    const std::size_t told =
        std::exchange(warnings_told_[job.batch_token],
                      std::max(warnings_told_[job.batch_token], warnings.size()));
    warnings.erase(warnings.begin(),
                   warnings.begin() + static_cast<std::ptrdiff_t>(std::min(told, warnings.size())));
    if (now == job && warnings.empty()) continue;
    job = now;
    news.push_back(std::move(update));
  }
  return news;
}

/// A job ends only after those that decide whether it could start.
void QueueMonitor::place_in_order(const RunRecord& run, JobUpdate& update) const {
  const std::size_t task = update.task;
  JobRecord& job = update.node.job;
  std::vector<std::size_t> before = request_.needs(task);
  if (const auto culprit = job.state == State::skipped ? announced_stop(run) : std::nullopt) {
    before.push_back(*culprit);
  }
  if (!std::ranges::all_of(before,
                           [&](std::size_t other) { return run.jobs[other].has_ended(); })) {
    update = {task, {run.jobs[task]}};
    return;
  }
  if (job.attempts > 0 || request_.job(task).spec.always) return;
  // The batch system has cancelled it, or it has found out for itself.
  if (const auto culprit = hindrance_of(request_, task, run)) {
    update.node.errors.clear();
    job.state = State::skipped;
    job.reason = skipped_behind(run.jobs[*culprit]);
  }
}

void QueueMonitor::ask_system(const RunRecord& run) {
  answer_.clear();
  // Without an id it is being submitted, unless its driver is gone.
  std::vector<JobRecord> jobs = run.jobs;
  std::erase_if(jobs, [&](const JobRecord& job) {
    return !job.is_submitted() || (job.batch_id.empty() && mode_ == Mode::following);
  });
  const RunQueue own(*request_.batch, run);
  std::map<std::string, batch::Status> queue;
  try {
    for (const batch::Status& status : own.look_up(collect(jobs, &JobRecord::batch_token))) {
      queue[status.token] = status;
    }
    silent_since_.reset();
  } catch (const Error& error) {
    if (mode_ != Mode::closing) {
      if (!silent_since_) {
        silent_since_ = Clock::now();
        trouble_ = {.message = fmt::format(
                        "{} does not answer, so its jobs' states are unknown for now: {}",
                        run.batch_name, error.what())};
      }
      next_question_ = Clock::now() + std::clamp(elapsed_since(*silent_since_) / 4, limits_.poll,
                                                 12 * limits_.poll);
      return;
    }
  }
  std::vector<JobRecord> forgotten;
  for (const JobRecord& job : jobs) {
    const batch::Status& status = answer_[job.batch_token] = queue[job.batch_token];
    if (!status.id.empty()) continue;
    const auto node = read_node_status(run, job);
    if (!node || !is_success(node->job.state)) forgotten.push_back(job);
  }
  for (const batch::Status& past : own.history(forgotten)) {
    // The accounting lags, and ids are used again.
    const auto asked = answer_.find(past.token);
    if (asked != answer_.end() && !past.is_alive()) asked->second = past;
  }
  next_question_ = Clock::now() + limits_.poll;
}

void QueueMonitor::judge(const RunRecord& run, JobUpdate& update) {
  JobRecord& job = update.node.job;
  const auto answer = answer_.find(job.batch_token);
  const batch::Status* status = answer == answer_.end() ? nullptr : &answer->second;
  // Of a job that another cluster has taken, only its own files tell the end.
  const auto has_ended_elsewhere = [&] {
    return status->phase == batch::Status::Phase::elsewhere &&
           (job.has_ended() || request_.batch->failure(*status, captured_output(run, update.node)));
  };
  const bool is_alive = status != nullptr && status->is_alive() && !has_ended_elsewhere();
  if (status != nullptr && job.batch_id.empty()) job.batch_id = status->id;
  if (is_success(job.state) || job.state == State::skipped) {
    // Until the system lets go of it, it counts against a site's limit.
    const bool counts = is_alive || (status == nullptr && !silent_since_);
    if (limits_.max_queued && counts && mode_ == Mode::following) hold(update, State::running);
  } else if (status == nullptr) {
    judge_unanswered(update);
  } else if (is_alive) {
    judge_alive(run, update, *status);
  } else if (!job.batch_id.empty()) {
    judge_gone(run, update, *status);
  }
}

void QueueMonitor::judge_unanswered(JobUpdate& update) const {
  const JobRecord& job = update.node.job;
  const batch::BatchSystem& system = *request_.batch;
  const Duration silence = silent_since_ ? elapsed_since(*silent_since_) : Duration();
  // A failure that it has noted may have been the system's doing, which is given time to say so.
  if (job.has_ended() && (mode_ != Mode::following || silence > limits_.grace())) return;
  if (mode_ != Mode::following) {
    hold(update, job.state, fmt::format("unknown: {} does not answer", system.name()));
  } else if (job.has_ended()) {
    hold(update, State::running);
  } else if (silence > limits_.patience) {
    end(update,
        {{.message = fmt::format("{}{}, and job {} has left no result", silence_of(system.name()),
                                 format_duration(limits_.patience), job.batch_id),
          .fix = fmt::format(
              "once it is back, run `felloe cancel`; {}.patience sets how long felloe waits",
              system.type().key.name)}});
    update.needs_cancelling = true;
  }
}

void QueueMonitor::judge_alive(const RunRecord& run, JobUpdate& update,
                               const batch::Status& status) {
  JobRecord& job = update.node.job;
  // The answer may be older than the note.
  const bool has_just_started = job.started_ms > now_ms() - (2 * limits_.poll.count());
  const bool waits = status.phase == batch::Status::Phase::queued && !has_just_started;
  hold(update, waits ? State::pending : State::running, waits ? status.reason : "");
  if (is_overdue(run, update, status)) {
    end(update, {waited_too_long(request_, update.task, job)});
    update.needs_cancelling = true;
    return;
  }
  if (!waits || !status.never_starts) return;
  if (mode_ == Mode::glancing) {
    job.reason = status.never_starts->message + "; `felloe resume` or `felloe cancel` ends it";
  } else if (mode_ == Mode::handing_over || has_lasted(job.batch_token + status.reason)) {
    end(update, {*status.never_starts});
    update.needs_cancelling = true;
  }
}

bool QueueMonitor::is_overdue(const RunRecord& run, const JobUpdate& update,
                              const batch::Status& status) {
  const pipeline::Job& planned = request_.job(update.task);
  const JobRecord& job = update.node.job;
  const auto limit = mode_ == Mode::following ? max_pending(planned) : std::nullopt;
  if (!limit) return false;
  const auto has_ended = [&](std::size_t need) { return run.jobs[need].has_ended(); };
  const bool awaits_lock =
      request_.settings.detach && status.awaits_others && !planned.spec.locks.empty();
  if (job.state != State::pending || awaits_lock ||
      !std::ranges::all_of(request_.needs(update.task), has_ended)) {
    pending_since_.erase(job.batch_token);
    return false;
  }
  return elapsed_since(pending_since_.try_emplace(job.batch_token, Clock::now()).first->second) >
         *limit;
}

void QueueMonitor::judge_gone(const RunRecord& run, JobUpdate& update, batch::Status status) {
  JobRecord& job = update.node.job;
  const std::string output = captured_output(run, update.node);
  status.id = job.batch_id;
  const auto verdict = read_verdict(run, job);
  const auto failure =
      verdict ? std::optional(batch::Failure{*verdict}) : request_.batch->failure(status, output);
  if (!failure && job.has_ended()) return;
  const bool has_spoken = status.script_failed && !output.empty();
  if (!failure && !has_spoken && !has_lasted(job.batch_token + " gone")) return;
  if (!job.has_ended() && job.started_ms > 0) {
    // To when it last wrote anything, which is the same from any later shell.
    const auto written = [](const fs::path& path) {
      return file_status(path).value_or(FileStatus()).modified_ns / 1'000'000;
    };
    job.time =
        Duration(std::max({job.started_ms, written(run.log_of(job)), written(update.node.output)}) -
                 job.started_ms);
  }
  end(update, failure ? *failure : lost(run.batch_name, job, status.state, output));
}

bool QueueMonitor::has_lasted(const std::string& condition) {
  const auto first_seen = since_[condition] =
      since_before_.try_emplace(condition, Clock::now()).first->second;
  return mode_ == Mode::glancing || elapsed_since(first_seen) >= limits_.grace();
}

}  // namespace felloe::engine
