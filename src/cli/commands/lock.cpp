#include "actions/compile/uv.hpp"
#include "base/json.hpp"
#include "base/terminal.hpp"
#include "cli/commands.hpp"
#include "cli/running.hpp"
#include "engine/engine.hpp"
#include "engine/locking.hpp"
#include "engine/look_ahead.hpp"
#include "report/console.hpp"

namespace felloe::cli {
namespace {

/// A lock that cannot be read is replaced, as after a merge that has left its marks in it.
pipeline::Lock earlier_lock(const fs::path& path) {
  try {
    return pipeline::read_lock(path).value_or(pipeline::Lock());
  } catch (const Error& error) {
    warn({.message = fmt::format("{} is made afresh: {}", shown_path(path), error.what())});
    return {};
  }
}

/// Those with something to lock, unless they lack a param.
Strings steps_to_lock(const pipeline::Plan& plan, const pipeline::Schema& schema) {
  Strings steps;
  std::set<std::string> lacking;
  for (pipeline::JobIndex index = 0; index < plan.jobs.size(); ++index) {
    const pipeline::Job& job = plan.jobs[index];
    const auto lacks = [&](const pipeline::Need& need) { return lacking.contains(need.step); };
    if (plan.unplanned.contains(index) || std::ranges::any_of(job.needs, lacks)) {
      lacking.insert(job.step);
    }
    if (!requests_of(job, schema, plan.project).is_null()) add_once(steps, job.step);
  }
  std::erase_if(steps, [&](const std::string& step) { return lacking.contains(step); });
  return steps;
}

void keep_other_jobs(pipeline::Lock& lock, const pipeline::Lock& earlier) {
  for (const auto& [id, entry] : earlier.jobs) {
    if (!lock.jobs.emplace(id, entry).second) continue;
    for (const std::string& name : entry["toolkits"].strings()) {
      lock.toolkits.emplace(name, earlier.toolkits.at(name));
    }
  }
}

int write_lock(const Arguments& arguments, const pipeline::Lock& lock, const fs::path& path) {
  const std::string text = lock.text();
  const bool changes = read_file_if_exists(path) != text;
  if (changes) write_file_atomically(path, text);
  say(fmt::format("{} {}: {} and {}\n", shown_path(path), changes ? "is written" : "is up to date",
                  counted(lock.jobs.size(), "job"), counted(lock.toolkits.size(), "toolkit")));
  if (!arguments.has("--json")) return 0;
  const auto name_of = [](const auto& entry) { return entry.first; };
  print(to_pretty_json(Value::table({{"ok", true},
                                     {"lock", path},
                                     {"changed", changes},
                                     {"locked_jobs", collect(lock.jobs, name_of)},
                                     {"toolkits", collect(lock.toolkits, name_of)}})));
  return 0;
}

int lock(const Arguments& arguments) {
  pipeline::Pipeline file = load_pipeline(arguments);
  file.follows_lock = false;
  pipeline::Plan plan = pipeline::make_plan(file);
  const fs::path path = lock_path(plan);
  const Strings steps =
      arguments.has("steps") ? arguments.all("steps") : steps_to_lock(plan, *file.schema);
  if (steps.empty()) return write_lock(arguments, {}, path);

  engine::RunRequest request = make_request(arguments, file, steps);
  request.plan = std::move(plan);  // What a job only runs `after` is not to be run for it.
  engine::look_ahead(request);
  const pipeline::Lock earlier = earlier_lock(path);
  const engine::Locking locking(std::move(request),
                                arguments.has("--upgrade") ? pipeline::Lock() : earlier);
  if (!locking.request().selected.empty()) {
    actions::require_uv(inherited_environment());
    const engine::RunRecord run =
        engine::run(locking.request(), *std::make_unique<report::Console>());
    if (!run.ok() || stop_signal() != 0) return conclude(arguments, locking.request(), run);
  }
  pipeline::Lock lock = locking.lock();
  if (arguments.has("steps") || arguments.has("--only")) keep_other_jobs(lock, earlier);
  return write_lock(arguments, lock, path);
}

}  // namespace

Command lock_command() {
  std::vector<Option> options{
      {.names = "--upgrade", .help = "Take the newest versions, instead of those in the lock"},
      {.names = "steps",
       .value = "STEP",
       .help = "Lock only these steps or jobs, and keep the other entries",
       .repeats = true}};
  for (const Option& option : run_options()) {
    if (is_one_of(option.last_name(), {"--only", "--jobs", "--json"})) options.push_back(option);
  }
  return {.name = "lock",
          .help = "Pin each toolkit's and each job's packages in felloe.lock",
          .options = with_pipeline_options(std::move(options)),
          .run = lock};
}

}  // namespace felloe::cli
