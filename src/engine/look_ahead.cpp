#include "engine/look_ahead.hpp"

#include "actions/compile/venv.hpp"
#include "base/threads.hpp"
#include "pipeline/excludes.hpp"
#include "worker/description.hpp"
#include "worker/job_context.hpp"

namespace felloe::engine {
namespace {

/// So a run that comes from the cache needs no index.
bool has_succeeded_as_it_is(const fs::path& project, const pipeline::Job& job) {
  const worker::JobFolder folder(project, job.id);
  return worker::read_result(folder).value_or(worker::Result()).succeeded &&
         worker::read_description(folder)["job"]["keys"] == to_value(job)["keys"];
}

std::optional<Diagnostic> lack_of(worker::Workspace& workspace, const pipeline::Job& job) {
  if (has_succeeded_as_it_is(workspace.project, job)) return std::nullopt;
  try {
    const worker::JobSlot slot{.only_looks = true};
    worker::JobContext context(workspace, job, slot);
    context.fill(true);
    actions::make_action(context)->look_ahead();
  } catch (const Error& error) {
    throw_if_interrupted();
    // Other faults may be gone by the time that the job runs, or be those of this machine alone.
    if (error.first().rule == actions::missing_combination) return error.first();
  }
  return std::nullopt;
}

}  // namespace

void look_ahead(const RunRequest& request) {
  constexpr int at_once = 8;  // They wait for the network.
  const pipeline::Plan& plan = request.plan;
  std::vector<pipeline::JobIndex> builds = request.selected;
  std::erase_if(builds, [&](auto index) { return !plan.jobs[index].spec.action.builds; });
  if (builds.empty()) return;
  const exec::Host host;
  worker::Workspace workspace(plan.project, host, plan.secrets, {}, {}, request.batch);
  std::vector<std::optional<Diagnostic>> lacks(builds.size());
  parallel_for(builds.size(), at_once,
               [&](std::size_t at) { lacks[at] = lack_of(workspace, plan.jobs[builds[at]]); });

  std::set<pipeline::JobIndex> lacking;
  std::vector<Diagnostic> errors;
  for (std::size_t at = 0; at < builds.size(); ++at) {
    const auto& lack = lacks[at];
    if (!lack) continue;
    lacking.insert(builds[at]);
    auto same = std::ranges::find(errors, lack->message, &Diagnostic::message);
    if (same == errors.end()) same = errors.insert(same, *lack);
    same->hint += (same->hint.empty() ? "for " : ", ") + plan.jobs[builds[at]].id;
  }
  if (errors.empty()) return;
  if (const std::string excludes = excludes_for(plan, lacking); !excludes.empty()) {
    errors.push_back({.message = fmt::format("nothing was run, since {} cannot be built",
                                             counted(lacking.size(), "job")),
                      .fix = fmt::format("to go without, add this at the end of {}:{}",
                                         plan.file_name, excludes)});
  }
  throw Error(std::move(errors));
}

}  // namespace felloe::engine
