#include "engine/engine.hpp"

#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <set>

#include "engine/exporter.hpp"
#include "engine/journal.hpp"
#include "engine/scheduler.hpp"
#include "worker/worker.hpp"

namespace felloe::engine {
namespace {

using pipeline::Job;
using pipeline::JobIndex;

std::vector<Task> tasks_of(const pipeline::Plan& plan, const std::vector<JobIndex>& selected) {
  std::vector<std::size_t> position(plan.jobs.size());
  std::vector<Task> tasks;
  tasks.reserve(selected.size());
  for (const JobIndex index : selected) {
    const Job& job = plan.jobs[index];
    position[index] = tasks.size();
    Task& task = tasks.emplace_back(Task{
        .cpus = static_cast<int>(job.keys["cpus"].integer_or(1)),
        .elastic = job.keys["cpus"].is_null() && (job.action == "cmake" || job.action == "wheel"),
        .memory = job.keys["memory"].is_null() ? 0 : *parse_size(job.keys["memory"].string()),
        .locks = job.keys["lock"].strings(),
        .always = job.always()});
    for (const JobIndex need : plan.needs[index]) task.needs.push_back(position[need]);
  }
  return tasks;
}

std::uint64_t physical_memory() {
  return static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES)) *
         static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
}

/// Each thread takes jobs from the scheduler itself, so a cached job costs no hand-over.
class Engine {
 public:
  Engine(const pipeline::Plan& plan, const std::vector<JobIndex>& selected,
         const RunSettings& settings, Observer& observer)
      : plan_(plan),
        selected_(selected),
        settings_(settings),
        observer_(observer),
        lease_(lease_project(plan.project)),
        host_(worker::state_folder(plan.project) / "processes"),
        exporter_(plan, selected),
        site_(plan.project, host_, plan.secrets, exporter_.exported_paths(), settings.remote_cache),
        run_(pending_record(plan, selected, next_run_id(plan.project))),
        journal_(run_),
        scheduler_(tasks_of(plan, selected), {settings.jobs, physical_memory()},
                   settings.keep_going) {}

  RunRecord run() && {
    observer_.begun(run_);
    warn_of_surroundings();
    {
      std::vector<std::jthread> threads(std::min<std::size_t>(settings_.jobs, selected_.size()));
      for (std::jthread& thread : threads) thread = std::jthread([this] { serve(); });
    }
    for (std::size_t task = 0; task < run_.jobs.size(); ++task) {
      if (run_.jobs[task].state == State::pending) {
        end(task, State::cancelled, "the run was interrupted");
      }
    }
    site_.digests.save();
    run_.finished = true;
    run_.time = elapsed_since(started_);
    write_journal([&] { journal_.finish(run_); });
    return std::move(run_);
  }

 private:
  const Job& job_of(std::size_t task) const { return plan_.jobs[selected_[task]]; }

  void warn_of_surroundings() {
    if (const std::size_t count = host_.leftovers_ended(); count > 0) {
      observer_.warned({.message = fmt::format("ended {} left by a run that was killed",
                                               counted(count, "process", "processes"))});
    }
    std::set<std::string> seen;
    for (const JobIndex index : selected_) {
      for (const std::string& name : plan_.jobs[index].keys["secrets"].strings()) {
        if (get_env(name) || !seen.insert(name).second) continue;
        observer_.warned(
            {.message = fmt::format("the secret {} of {} is not set", name, plan_.jobs[index].id)});
      }
    }
  }

  void serve() {
    std::unique_lock lock(mutex_);
    while (!scheduler_.done() && stop_signal() == 0) {
      const auto start = scheduler_.next();
      if (!start) {
        changed_.wait(lock);
        continue;
      }
      changed_.notify_one();  // There may be room for more.
      const worker::Assignment assignment = assign(*start);
      const auto began = Clock::now();
      lock.unlock();
      const auto outcome = perform(start->task, assignment);
      lock.lock();
      run_.jobs[start->task].time = elapsed_since(began);
      if (outcome) {
        conclude(start->task, *outcome);
      } else {
        end(start->task, State::cancelled, "the run was interrupted");
      }
    }
    changed_.notify_all();
  }

  worker::Assignment assign(Scheduler::Start start) {
    const std::size_t task = start.task;
    const auto on_attempt = [this, task](int attempt, const std::string& why) {
      const std::scoped_lock lock(mutex_);
      JobRecord& record = run_.jobs[task];
      record.state = State::running;
      record.attempts = attempt;
      write_journal([&] { journal_.note(task, record); });
      observer_.started(run_, record, why);
    };
    const auto on_warning = [this, task](Diagnostic warning) {
      warning.message = fmt::format("{}: {}", job_of(task).id, warning.message);
      const std::scoped_lock lock(mutex_);
      observer_.warned(warning);
    };
    const auto on_progress = [this, task](std::uint64_t done, std::uint64_t total) {
      const std::scoped_lock lock(mutex_);
      observer_.progressed(run_.jobs[task], done, total);
    };
    run_.jobs[task].started_ms = now_ns() / 1'000'000;
    const bool wants_gpus = !job_of(task).keys["test"]["gpus"].is_null();
    return {.log = run_.jobs[task].log,
            .cpus = start.cpus,
            .gpus = wants_gpus ? gpu::declare_devices(settings_.gpus) : gpu::Devices(),
            .force = settings_.force,
            .only_failed = settings_.only_failed,
            .on_attempt = on_attempt,
            .on_warning = on_warning,
            .on_progress = on_progress};
  }

  /// Nothing if it was interrupted. The lock is not held.
  std::optional<worker::Outcome> perform(std::size_t task, const worker::Assignment& assignment) {
    const Job& job = job_of(task);
    worker::Outcome outcome{.result = {.log = assignment.log}};
    try {
      if (job.always()) clear_skipped_needs(task);
      outcome = worker::perform(site_, job, assignment);
      if (!outcome.error && job.export_folder()) export_outputs(job, outcome.result, assignment);
    } catch (const Interrupted&) {
      return std::nullopt;
    } catch (const std::exception& exception) {
      outcome.error = as_error(exception);
      outcome.result.log = assignment.log;
    }
    return outcome;
  }

  void clear_skipped_needs(std::size_t task) {
    const std::scoped_lock lock(mutex_);
    for (const JobIndex need : plan_.needs[selected_[task]]) {
      const std::size_t other = std::ranges::lower_bound(selected_, need) - selected_.begin();
      if (run_.jobs[other].state == State::skipped && cleared_.insert(other).second) {
        worker::record_skipped(site_, job_of(other), run_.jobs[other].log);
      }
    }
  }

  void export_outputs(const Job& job, const worker::Result& result,
                      const worker::Assignment& assignment) {
    const fs::path log = plan_.project / assignment.log;
    try {
      for (const Diagnostic& warning :
           exporter_.export_job(job, result, fs::path(log).replace_extension(".replaced"))) {
        assignment.on_warning(warning);
      }
    } catch (const Error& error) {
      File::append_to(log).write(render(error));
      throw;
    }
  }

  void conclude(std::size_t task, const worker::Outcome& outcome) {
    JobRecord& record = run_.jobs[task];
    record.log = outcome.result.log;
    record.attempts = outcome.attempts;
    if (outcome.error) {
      end(task, State::failed, outcome.error->what(), &*outcome.error);
    } else {
      record.note = outcome.result.note;
      end(task, outcome.cached ? State::cached : State::succeeded, "");
    }
    for (const Scheduler::Skip& skip : scheduler_.finish(task, !outcome.error)) {
      const std::string& culprit = run_.jobs[skip.culprit].id;
      end(skip.task, State::skipped,
          skip.needed_it ? fmt::format("it needs {}, which failed", culprit)
                         : fmt::format("the run stopped when {} failed; -k keeps going", culprit));
    }
  }

  void end(std::size_t task, State state, std::string reason, const Error* error = nullptr) {
    JobRecord& record = run_.jobs[task];
    record.state = state;
    record.reason = std::move(reason);
    write_journal([&] { journal_.note(task, record); });
    observer_.ended(run_, record, error);
  }

  /// After a failed write nothing more is appended, so that the journal stays a true beginning.
  template <typename Write>
  void write_journal(Write write) {
    try {
      if (journal_works_) write();
    } catch (const Error& error) {
      journal_works_ = false;
      observer_.warned(error.first());
    }
  }

  const pipeline::Plan& plan_;
  const std::vector<JobIndex>& selected_;
  const RunSettings settings_;
  Observer& observer_;
  const Clock::time_point started_ = Clock::now();
  const Lease lease_;
  const exec::Host host_;
  Exporter exporter_;
  worker::Site site_;

  std::mutex mutex_;  ///< Guards all below, and the observer.
  std::condition_variable changed_;
  RunRecord run_;
  Journal journal_;
  bool journal_works_ = true;
  Scheduler scheduler_;
  std::set<std::size_t> cleared_;
};

}  // namespace

RunRecord run(const pipeline::Plan& plan, const std::vector<JobIndex>& selected,
              const RunSettings& settings, Observer& observer) {
  return Engine(plan, selected, settings, observer).run();
}

RunRecord pending_record(const pipeline::Plan& plan, const std::vector<JobIndex>& selected,
                         const std::string& run) {
  RunRecord record{.project = plan.project, .id = run, .started_ms = now_ns() / 1'000'000};
  record.jobs.reserve(selected.size());
  for (const JobIndex index : selected) {
    const Job& job = plan.jobs[index];
    record.jobs.push_back(
        {.id = job.id, .step = job.step, .axes = job.axes, .log = log_name(run, job.id)});
  }
  return record;
}

}  // namespace felloe::engine
