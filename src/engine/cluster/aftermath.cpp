#include "engine/cluster/aftermath.hpp"

#include "engine/cluster/job_lease.hpp"
#include "engine/local_executor.hpp"
#include "worker/cache/reuse.hpp"
#include "worker/description.hpp"

namespace felloe::engine {
namespace {

/// By the key that the node has computed, which this machine may not be able to.
void retract(const RunRequest& request, std::size_t task, const worker::JobSlot& slot) {
  const fs::path& project = request.plan.project;
  const pipeline::Job& job = request.job(task);
  const Digest key = read_description(worker::JobFolder(project, job.id))["digest"].string_or("");
  if (key.empty()) return;
  const exec::Host host;
  worker::Workspace workspace(project, host, request.plan.secrets, {},
                              request.settings.remote_cache, request.batch);
  worker::JobContext context(workspace, job, slot);
  worker::retract(context, key);
}

}  // namespace

std::vector<Diagnostic> clear_up_after(const RunRequest& request, const JobUpdate& update) {
  const JobRecord& job = update.node.job;
  if (!update.was_ended || job.state == State::skipped) return {};
  JobLease::revoke(request.plan.project, job.id, job.batch_token);
  std::vector<Diagnostic> warnings =
      LocalExecutor(request, LocalExecutor::Place::node).withdraw_exports(update.task, job.log);
  const bool is_disproved = job.state == State::failed && job.attempts > 0 &&
                            !update.blames_cluster && !update.needs_cancelling;
  if (request.settings.force && is_disproved) {
    const auto warn = [&](const Diagnostic& warning) { warnings.push_back(warning); };
    retract(request, update.task, {.log = job.log, .on_warning = warn});
  }
  return warnings;
}

std::vector<Diagnostic> clear_up_after_driver(const RunRecord& run) {
  const auto was_cut_off = [](const JobRecord& job) {
    return job.state == State::running && !job.is_submitted();
  };
  if (std::ranges::none_of(run.jobs, was_cut_off)) return {};
  const RunRequest request = load_request(run.project, run.folder());
  const auto exports = [](const pipeline::Job& job) { return job.spec.export_folder.has_value(); };
  if (std::ranges::none_of(request.plan.jobs, exports)) return {};
  LocalExecutor local(request, LocalExecutor::Place::node);
  std::vector<Diagnostic> warnings;
  for (std::size_t task = 0; task < run.jobs.size(); ++task) {
    const JobRecord& job = run.jobs[task];
    if (was_cut_off(job)) append(warnings, local.withdraw_exports(task, job.log));
  }
  return warnings;
}

}  // namespace felloe::engine
