#include "engine/local_executor.hpp"

#include "base/process/lease.hpp"
#include "engine/device_pool.hpp"
#include "engine/journal.hpp"
#include "engine/old_runs.hpp"
#include "exec/container_ledger.hpp"
#include "pipeline/test_gates.hpp"
#include "worker/schema.hpp"
#include "worker/unset_values.hpp"

namespace felloe::engine {
namespace {

exec::Host host_for(const fs::path& project, LocalExecutor::Place place) {
  // On a node, the batch system ends what a job leaves behind.
  if (place == LocalExecutor::Place::node) return {};
  return exec::Host(worker::process_ledger(project));
}

Lease wait_for_lease(const fs::path& folder) {
  for (;; pause_for(Duration(200))) {
    if (auto lease = Lease::take(folder)) return std::move(*lease);
  }
}

fs::path export_mark(const fs::path& run_folder, const pipeline::Job& job) {
  return run_folder / (worker::job_slug(job.id) + ".exported");
}

fs::path shelf_of(const fs::path& run_folder, const pipeline::Job& job) {
  return run_folder / (worker::job_slug(job.id) + ".set-aside");
}

/// Whether the job got as far as its cases the last time that it was selected. If it did not, what
/// is remembered of them is from before whatever went wrong.
bool knows_its_cases(const fs::path& project, const std::string& id, const std::string& own_log) {
  for (const std::string& number : run_ids(project)) {
    const RunRecord run = read_journal(project, number);
    const auto job = std::ranges::find(run.jobs, id, &JobRecord::id);
    if (job == run.jobs.end() || job->log == own_log) continue;
    return is_success(job->state) || is_file(worker::details_beside(run.log_of(*job)));
  }
  return false;
}

}  // namespace

LocalExecutor::LocalExecutor(const RunRequest& request, Place place)
    : request_(request),
      place_(place),
      host_(host_for(request.plan.project, place)),
      containers_ended_(exec::sweep_containers(worker::container_ledger(request.plan.project))),
      exporter_(request, request.selected),
      workspace_(request.plan.project, host_, request.plan.secrets, exporter_.exported_paths(),
                 request.settings.remote_cache, request.batch) {
  try {
    if (place == Place::driver) prune_old_runs(request.plan.project);
  } catch (const Error&) {
    return;  // Nothing goes while it is unknown which logs are needed.
  }
}

std::string LocalExecutor::leftovers_ended() const {
  Strings parts;
  if (host_.leftovers_ended() > 0) {
    parts.push_back(counted(host_.leftovers_ended(), "process", "processes"));
  }
  if (containers_ended_ > 0) parts.push_back(counted(containers_ended_, "container"));
  return join(parts, " and ");
}

worker::Outcome LocalExecutor::run_job(std::size_t task, worker::JobSlot slot,
                                       const std::function<void(const gpu::Devices&)>& on_lent) {
  const pipeline::Job& job = request_.job(task);
  slot.force = request_.settings.force;
  // The cases that passed last time may have passed with other wheels than are to be published.
  slot.only_failed =
      request_.settings.only_failed && job.spec.action.has_cases &&
      !pipeline::is_awaited(request_.plan, request_.selected, request_.selected[task]);
  if (job.spec.export_folder) {
    const std::scoped_lock lock(begun_mutex_);
    begun_.insert(task);
  }
  bool has_started = false;
  slot.on_attempt = [&has_started, tell = slot.on_attempt](int attempt, const std::string& why) {
    has_started = true;
    tell(attempt, why);
  };
  worker::Outcome outcome{.result = {.log = slot.log}};
  try {
    if (slot.only_failed && !knows_its_cases(workspace_.project, job.id, slot.log)) {
      worker::pipeline_schema()
          .action(job.action)
          ->forget_passes(worker::JobFolder(workspace_.project, job.id).history());
    }
    std::ranges::for_each(worker::unset_values(workspace_.project, job), slot.on_warning);
    outcome = run_on_gpus(task, slot, on_lent);
    export_outputs(task, slot, outcome);
  } catch (const Interrupted&) {
    // On a node, the job may have been given up, and its exports may be a later run's.
    if (has_started && place_ == Place::driver) {
      is_interrupted_ = true;
      const Uninterruptible shield;
      std::ranges::for_each(withdraw_exports(task, slot.log), slot.on_warning);
    }
    throw;
  } catch (const std::exception& exception) {
    outcome.error = as_error(exception);
  }
  if (outcome.error) std::ranges::for_each(withdraw_exports(task, slot.log), slot.on_warning);
  return outcome;
}

worker::Outcome LocalExecutor::run_on_gpus(
    std::size_t task, worker::JobSlot& slot,
    const std::function<void(const gpu::Devices&)>& on_lent) {
  const pipeline::Job& job = request_.job(task);
  // A batch system keeps its jobs apart itself.
  if (slot.gpus.empty() || place_ == Place::node) return worker::run_job(workspace_, job, slot);
  const fs::path folder = gpu_lease_folder();
  const std::size_t most = slot.gpus.size();
  const std::size_t least = std::clamp<std::size_t>(job.spec.gpus.min, 1, most);
  std::optional<GpuLoan> loan = lease_gpus(folder, slot.gpus, most, most);
  if (!loan) {
    if (auto cached = slot.force ? std::nullopt : worker::take_cached(workspace_, job, slot)) {
      return std::move(*cached);
    }
    loan =
        wait_for_gpus(folder, devices_of(slot.gpus.front().vendor), least, most, slot.on_warning);
  }
  slot.gpus = loan->devices;
  if (on_lent) on_lent(slot.gpus);
  return worker::run_job(workspace_, job, slot);
}

gpu::Devices LocalExecutor::devices_of(gpu::Vendor vendor) {
  const std::scoped_lock lock(devices_mutex_);
  if (!devices_) devices_ = machine_devices(request_.settings.gpus);
  gpu::Devices devices = *devices_;
  std::erase_if(devices, [&](const gpu::Device& device) { return device.vendor != vendor; });
  return devices;
}

std::optional<worker::Outcome> LocalExecutor::take_cached(std::size_t task, worker::JobSlot slot) {
  if (request_.settings.force) return std::nullopt;
  slot.only_looks = true;
  auto outcome = worker::take_cached(workspace_, request_.job(task), slot);
  if (outcome) export_outputs(task, slot, *outcome);
  return outcome;
}

void LocalExecutor::clear_skipped(const std::vector<JobRecord>& needs) {
  const std::scoped_lock lock(cleared_mutex_);
  for (const JobRecord& need : needs) {
    if (need.state != State::skipped || !cleared_.insert(need.id).second) continue;
    worker::record_skipped(workspace_.project, need.id, need.log);
  }
}

void LocalExecutor::export_outputs(std::size_t task, const worker::JobSlot& slot,
                                   worker::Outcome& outcome) {
  const pipeline::Job& job = request_.job(task);
  if (outcome.error || !job.spec.export_folder) return;
  const fs::path log = workspace_.project / slot.log;
  try {
    with_exporter(log.parent_path(), [&](Exporter& exporter) {
      const fs::path shelf = shelf_of(log.parent_path(), job);
      std::ranges::for_each(exporter.export_job(job, outcome.result, shelf), slot.on_warning);
      write_file(export_mark(log.parent_path(), job), "");
    });
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception& exception) {
    outcome.error = as_error(exception);
    outcome.result.log = slot.log;
    File::append_to(log).write(render(*outcome.error));
  }
}

std::vector<const pipeline::Job*> LocalExecutor::exports_lost_with(std::size_t task) {
  const RunSettings& settings = request_.settings;
  const bool stops_the_run =
      place_ == Place::driver && !settings.keep_going && !settings.detach && !is_interrupted_;
  const std::scoped_lock lock(begun_mutex_);
  std::set<pipeline::JobIndex> lost{request_.selected[task]};
  const auto is_lost = [&](pipeline::JobIndex need) { return lost.contains(need); };
  std::vector<const pipeline::Job*> exporting;
  for (std::size_t other = 0; other < request_.selected.size(); ++other) {
    const pipeline::Job& job = request_.job(other);
    const bool needs_it =
        std::ranges::any_of(request_.plan.needs[request_.selected[other]], is_lost);
    if (needs_it) lost.insert(request_.selected[other]);
    const bool is_skipped =
        !job.spec.always && (needs_it || (stops_the_run && !begun_.contains(other)));
    if (job.spec.export_folder && (other == task || is_skipped)) exporting.push_back(&job);
  }
  return exporting;
}

std::vector<Diagnostic> LocalExecutor::withdraw_exports(std::size_t task, const std::string& log) {
  const std::vector<const pipeline::Job*> exporting = exports_lost_with(task);
  const fs::path run_folder = (workspace_.project / log).parent_path();
  std::vector<Diagnostic> warnings;
  try {
    if (exporting.empty() || run_folder.filename() != latest_run(workspace_.project)) return {};
    with_exporter(run_folder, [&](Exporter& exporter) {
      for (const pipeline::Job* job : exporting) {
        if (is_file(export_mark(run_folder, *job))) continue;
        if (auto warning = exporter.withdraw(*job, shelf_of(run_folder, *job))) {
          warnings.push_back(std::move(*warning));
        }
      }
    });
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception& exception) {
    warnings.push_back(as_error(exception).note("an old export may still be in place").first());
  }
  return warnings;
}

void LocalExecutor::with_exporter(const fs::path& run_folder,
                                  const std::function<void(Exporter&)>& work) {
  if (request_.batch == nullptr) {
    work(exporter_);
    return;
  }
  // Machines take turns, and a node reads what the others have exported by then.
  const std::scoped_lock lock(turn_mutex_);
  const Lease turn = wait_for_lease(worker::state_folder(workspace_.project) / "export-lease");
  if (place_ == Place::driver) {
    work(exporter_);
    return;
  }
  Exporter current(request_, {});
  for (const pipeline::JobIndex index : request_.selected) {
    const pipeline::Job& other = request_.plan.jobs[index];
    if (other.spec.export_folder && is_file(export_mark(run_folder, other))) current.adopt(other);
  }
  work(current);
}

void take_outcome(JobRecord& record, const worker::Outcome& outcome) {
  const State success = outcome.cached ? State::cached : State::succeeded;
  record.state = outcome.error ? State::failed : success;
  record.reason = outcome.error ? outcome.error->what() : "";
  record.note = outcome.error ? "" : outcome.result.note;
  record.log = outcome.result.log;
  record.attempts = outcome.attempts;
  record.machine = outcome.result.machine;
}

}  // namespace felloe::engine
