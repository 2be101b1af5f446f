#include "engine/cluster/batch_executor.hpp"

#include "engine/admission.hpp"
#include "engine/cluster/aftermath.hpp"
#include "engine/cluster/job_lease.hpp"
#include "engine/cluster/timekeeper.hpp"

namespace felloe::engine {
namespace {

/// The run's locks by the names that the batch system knows them under. It gives a job only one, so
/// locks that any job holds together share a name.
std::map<std::string, std::string> batch_locks(const RunRequest& request) {
  std::map<std::string, std::string> names;
  for (std::size_t task = 0; task < request.selected.size(); ++task) {
    const Strings& locks = request.job(task).spec.locks;
    for (const std::string& lock : locks) {
      const std::string own = names.try_emplace(lock, Submitter::new_token(lock)).first->second;
      const std::string shared = names[locks.front()];
      if (own != shared) std::ranges::replace(names | std::views::values, own, shared);
    }
  }
  return names;
}

}  // namespace

void BatchExecutor::dispatch(std::size_t task, const batch::Dependencies& unfinished) {
  const JobRecord record = state_.job(task);
  const std::vector<JobRecord> needs = state_.needs_of(task);
  try {
    if (request_.job(task).spec.always) local_.clear_skipped(needs);
    const auto warn = [this, task](const Diagnostic& warning) { state_.warn(task, warning); };
    const auto outcome = std::ranges::all_of(needs, &JobRecord::has_ended)
                             ? local_.take_cached(task, {.log = record.log, .on_warning = warn})
                             : std::nullopt;
    if (outcome) {
      state_.finish(
          task, [&](JobRecord& job) { take_outcome(job, *outcome); },
          outcome->error ? &*outcome->error : nullptr);
    } else {
      worker::install_toolkits(local_.workspace(), request_.job(task),
                               {.log = record.log, .on_warning = warn});
      submit(task, record.attempts, unfinished);
    }
  } catch (const std::exception& exception) {
    fail(task, as_error(exception));
  }
}

void BatchExecutor::submit(std::size_t task, int attempts, const batch::Dependencies& unfinished) {
  const JobRecord last = state_.job(task);
  const JobRecord fresh{.id = last.id,
                        .step = last.step,
                        .axes = last.axes,
                        .attempts = attempts,
                        .log = last.log,
                        .batch_token = Submitter::new_token(last.id)};
  if (!state_.update(task, [&](JobRecord& job) { job = fresh; })) {
    throw Error("it was not submitted, since the journal cannot be written");
  }
  // The job may be ended before it starts, and what an earlier run left must not pass for its own.
  if (std::ranges::any_of(request_.selected, [&](pipeline::JobIndex other) {
        return request_.plan.jobs[other].spec.always &&
               contains(request_.plan.needs[other], request_.selected[task]);
      })) {
    worker::record_skipped(request_.plan.project, fresh.id, fresh.log);
  }
  const auto is_wanted = [&] { return !state_.job(task).has_ended(); };
  const std::string id =
      submitter_.submit(task, fresh.batch_token, unfinished, [&](const Diagnostic& refusal) {
        warn_of_full_queue(refusal);
        return is_wanted();
      });
  if (!state_.update(task, [&](JobRecord& job) { job.batch_id = id; }) && !is_wanted()) {
    cancel_or_warn({{.batch_id = id, .batch_token = fresh.batch_token}});
  }
}

void BatchExecutor::warn_of_full_queue(const Diagnostic& refusal) {
  std::call_once(told_of_full_queue_, [&] {
    state_.warn(
        {.message = fmt::format("waiting until {} has room for more jobs", request_.batch->name()),
         .notes = {refusal.message},
         .fix = request_.settings.detach ? "" : refusal.fix});
  });
}

void BatchExecutor::cancel_or_warn(const std::vector<JobRecord>& jobs) {
  try {
    submitter_.queue().cancel(jobs);
  } catch (const Error& error) {
    state_.warn(error.first());
  }
}

/// After an interrupt, the job is left to be cancelled with the rest of the run.
void BatchExecutor::fail(std::size_t task, const Error& error) {
  throw_if_interrupted();
  if (state_.job(task).has_ended()) return;
  try {
    File::append_to(request_.plan.project / state_.job(task).log).write(render(error));
  } catch (const Error& full) {
    state_.warn(task, full.first());
  }
  withdraw_exports(task);
  const auto conclude = [&](JobRecord& job) {
    job.state = State::failed;
    job.reason = error.what();
  };
  state_.finish(task, conclude, &error);
}

void BatchExecutor::withdraw_exports(std::size_t task) {
  for (const Diagnostic& warning : local_.withdraw_exports(task, state_.job(task).log)) {
    state_.warn(task, warning);
  }
}

void BatchExecutor::follow() {
  for (QueueMonitor monitor(request_, QueueMonitor::Mode::following);; pause_for(monitor.pause())) {
    for (const JobUpdate& update : monitor.look(state_.snapshot())) take(update);
    if (const auto trouble = monitor.take_trouble()) state_.warn(*trouble);
    if (const auto culprit = state_.stopped_by()) withdraw_unstarted(*culprit);
    if (state_.is_done()) break;
  }
  if (request_.settings.detach) submitter_.withdraw_leftovers();
}

/// A job that waits in the queue is like one that waits for a processor on the host.
void BatchExecutor::withdraw_unstarted(std::size_t culprit) {
  const RunRecord run = state_.snapshot();
  if (std::ranges::none_of(run.jobs, &JobRecord::is_submitted)) return;
  make_folders(batch_folder(run));
  announce_stop(run, culprit);
  std::vector<JobRecord> withdrawn;
  for (std::size_t task = 0; task < run.jobs.size(); ++task) {
    const JobRecord& queued = run.jobs[task];
    if (!queued.is_submitted() || request_.job(task).spec.always || read_node_status(run, queued)) {
      continue;
    }
    state_.finish(task, [&](JobRecord& job) {
      job.state = State::skipped;
      job.reason = skipped_after(run.jobs[culprit]);
      withdrawn.push_back(job);
    });
  }
  cancel_or_warn(withdrawn);
}

bool BatchExecutor::may_resubmit(std::size_t task) {
  const pipeline::JobSpec& spec = request_.job(task).spec;
  return !request_.settings.detach && stop_signal() == 0 && (spec.always || !state_.stopped_by()) &&
         resubmits_[task]++ < spec.batch->resubmits;
}

void BatchExecutor::take(const JobUpdate& update) {
  const std::size_t task = update.task;
  const JobRecord& now = update.node.job;
  const std::vector<Diagnostic>& errors = update.node.errors;
  const JobRecord before = state_.job(task);
  if (before.has_ended() || before.batch_token != now.batch_token) return;
  const auto warn = [&](const Diagnostic& warning) { state_.warn(task, warning); };
  std::ranges::for_each(update.node.warnings, warn);
  try {
    if (!errors.empty()) complete_log(state_.snapshot(), update.node);
    if (is_success(now.state)) local_.note_export(task);
    std::ranges::for_each(clear_up_after(request_, update), warn);
  } catch (const Error& error) {
    warn(error.first());
  }
  if (update.needs_cancelling) cancel_or_warn({now});
  const auto adopt = [&](JobRecord& job) {
    const std::string id = std::exchange(job, now).batch_id;
    if (job.batch_id.empty()) job.batch_id = id;
  };
  if (update.blames_cluster && may_resubmit(task)) {
    state_.warn(task, {.message = now.reason + ", so it is submitted again"});
    try {
      submit(task, now.attempts);
    } catch (const std::exception& exception) {
      fail(task, as_error(exception));
    }
  } else if (now.has_ended()) {
    const auto error = errors.empty() ? std::nullopt : std::optional(Error(errors));
    state_.finish(task, adopt, error ? &*error : nullptr);
  } else {
    state_.update(task, adopt);
  }
}

bool BatchExecutor::detach() {
  try {
    return submit_the_rest();
  } catch (const Interrupted&) {
    return false;
  }
}

bool BatchExecutor::submit_the_rest() {
  Strings submitted;
  std::size_t last = 0;
  const std::map<std::string, std::string> locks = batch_locks(request_);
  std::map<std::string, std::string> last_holder;
  for (std::size_t task = 0; task < request_.selected.size(); ++task) {
    throw_if_interrupted();
    if (state_.job(task).has_ended()) continue;
    const pipeline::JobSpec& spec = request_.job(task).spec;
    batch::Dependencies unfinished;
    for (const JobRecord& need : state_.needs_of(task)) {
      if (need.has_ended()) continue;
      (spec.always ? unfinished.to_end : unfinished.to_succeed).push_back(need.batch_id);
    }
    if (!spec.locks.empty()) unfinished.lock = locks.at(spec.locks.front());
    // The lock alone is free as soon as its holder is told to end.
    if (const auto holder = last_holder.find(unfinished.lock); holder != last_holder.end()) {
      unfinished.to_end.push_back(holder->second);
    }
    state_.hand_over(task);
    dispatch(task, unfinished);
    const JobRecord record = state_.job(task);
    if (record.has_ended()) continue;
    submitted.push_back(record.batch_id);
    last = task;
    if (!spec.locks.empty()) last_holder[unfinished.lock] = record.batch_id;
  }
  if (submitted.empty()) return false;
  pause_for(std::min(QueueLimits(request_).poll, Duration(1000)));
  QueueMonitor monitor(request_, QueueMonitor::Mode::handing_over);
  for (const JobUpdate& update : monitor.look(state_.snapshot())) {
    if (update.needs_cancelling) take(update);
  }
  try {
    submitter_.submit_closer(last, submitted, [this](const Diagnostic& refusal) {
      warn_of_full_queue(refusal);
      return true;
    });
  } catch (const Error& error) {
    state_.warn({.message = fmt::format("the job that writes the reports was not submitted: {}",
                                        error.what()),
                 .fix = "`felloe report` writes them at any time"});
  }
  try {
    start_timekeeper(request_, state_.snapshot());
  } catch (const Error& error) {
    state_.warn(
        {.message = fmt::format("the process that ends jobs which wait too long did not start: {}",
                                error.what()),
         .fix = "`felloe resume` does the same"});
  }
  return true;
}

bool BatchExecutor::cancel() {
  const RunRecord run = state_.snapshot();
  if (std::ranges::none_of(run.jobs, &JobRecord::is_submitted)) return true;
  const Uninterruptible shield;
  try {
    submitter_.cancel_all();
    for (std::size_t task = 0; task < run.jobs.size(); ++task) {
      const JobRecord& job = run.jobs[task];
      if (!job.is_submitted()) continue;
      JobLease::revoke(run.project, job.id, job.batch_token);
      // It may have ended by itself meanwhile.
      const auto node = read_node_status(run, job);
      if (node && is_success(node->job.state)) take({task, {node->job}});
      if (node && node->job.state == State::running) withdraw_exports(task);
    }
    return true;
  } catch (const Error& error) {
    state_.warn({.message = fmt::format("the run's {} jobs could not be cancelled: {}",
                                        run.batch_name, error.what()),
                 .fix = fmt::format("run `felloe cancel` once {} answers", run.batch_name)});
    return false;
  }
}

void check_detachable(const RunRequest& request) {
  std::size_t count = 0;
  Strings clusters;
  for (std::size_t task = 0; task < request.selected.size(); ++task) {
    const pipeline::Job& job = request.job(task);
    if (job.is_batch()) {
      ++count;
      for (const auto& name : request.batch->destination(job).clusters) add_once(clusters, name);
      continue;
    }
    for (const std::size_t need : request.needs(task)) {
      if (!request.job(need).is_batch()) continue;
      throw Error("cannot detach: {} runs on this host, and needs {}, which runs on {}", job.id,
                  request.job(need).id, request.batch->name())
          .fix("run attached, or name the steps to run and leave that one for afterwards")
          .usage();
    }
  }
  if (clusters.size() > 1) {
    throw Error("cannot detach: jobs on different clusters cannot wait for each other")
        .fix("run attached, or send all steps to one cluster")
        .usage();
  }
  const auto limit = QueueLimits(request).max_queued;
  if (limit && std::cmp_greater(count + 1, *limit)) {
    throw Error("cannot detach: it would queue {} at once, and {}.max-queued is {}",
                counted(count + 1, "job"), request.batch->type().key.name, *limit)
        .fix("run attached, or run a part with --only")
        .usage();
  }
}

}  // namespace felloe::engine
