#include "base/json.hpp"
#include "cli/commands.hpp"
#include "cli/project.hpp"
#include "engine/engine.hpp"
#include "engine/preview.hpp"
#include "pipeline/validate.hpp"
#include "report/console.hpp"
#include "report/summary.hpp"

namespace felloe::cli {
namespace {

worker::RemoteCache remote_cache(const Arguments& arguments, const pipeline::Pipeline& file) {
  const auto given = [&](std::string_view option, std::string_view variable) {
    return arguments.has(option) ? arguments.get(option) : get_env(variable);
  };
  const std::string mode = given("--remote-cache-mode", "FELLOE_REMOTE_CACHE_MODE")
                               .value_or(file.options.remote_cache_mode);
  if (!is_one_of(mode, {"", "read-only", "read-write"})) {
    throw Error("unknown remote cache mode '{}'", mode)
        .fix("write read-only or read-write")
        .usage();
  }
  const auto typed = given("--remote-cache", "FELLOE_REMOTE_CACHE");
  std::string location = typed.value_or(file.options.remote_cache);
  if (!location.empty() && !contains(location, "://")) {
    location = absolute_in(typed ? fs::current_path() : file.project, location);
  }
  return {location, mode == "read-only"};
}

int run(const Arguments& arguments) {
  constexpr int most_jobs = 4096;
  for (const std::string_view option : {"--detach"}) {
    if (arguments.has(option)) throw pipeline::not_built(option).usage();
  }
  const pipeline::Pipeline file = load_pipeline(arguments);
  const engine::RunSettings settings{
      .jobs = arguments.number("--jobs", 1, most_jobs)
                  .value_or(std::min(file.options.jobs.value_or(usable_cpus()), most_jobs)),
      .keep_going = arguments.has("--keep-going") || file.options.keep_going,
      .force = arguments.has("--force"),
      .only_failed = arguments.has("--failed"),
      .gpus = arguments.has("--gpus") ? arguments.list("--gpus") : file.options.gpus,
      .remote_cache = remote_cache(arguments, file)};
  const pipeline::Plan plan = plan_of(file);
  const auto selected =
      pipeline::select_jobs(file, plan, {arguments.all("steps"), arguments.all("--only")});

  engine::RunRecord record;
  if (arguments.has("--dry-run")) {
    record = engine::dry_run(plan, selected, settings.force);
    if (!arguments.has("--json")) print(report::command_listing(record, stdout_terminal().colour));
  } else {
    record = engine::run(plan, selected, settings, *std::make_unique<report::Console>());
    say("\n" + report::summary(record, stderr_terminal().colour));
  }
  if (arguments.has("--json")) print(to_pretty_json(report::to_value(record)));
  if (stop_signal() != 0) return 128 + stop_signal();
  return record.ok() ? 0 : 1;
}

}  // namespace

Command run_command() {
  return {
      .name = "run",
      .help = "Run steps and what they need",
      .options = with_pipeline_options({
          {.names = "steps",
           .value = "STEP",
           .help = "Steps or job ids; every default step if none",
           .repeats = true},
          {.names = "--only",
           .value = "AXIS=VALUE",
           .help = "Run only these values of an axis",
           .repeats = true},
          {"-j,--jobs", "N", "Processors to use; all by default"},
          {.names = "-k,--keep-going", .help = "After a failure, run all that does not need it"},
          {.names = "--force", .help = "Run jobs even if they are cached"},
          {.names = "-n,--dry-run", .help = "Show what would run, and change nothing"},
          json_option,
          {.names = "--failed",
           .help = "Of each test step, run only the cases that failed last time"},
          {.names = "--gpus",
           .value = "VENDOR:COUNT",
           .help = "Declare the GPUs instead of detecting them",
           .repeats = true},
          {"--remote-cache", "URL", "A shared cache: a folder, http(s):// or s3://"},
          {"--remote-cache-mode", "MODE", "read-write, the default, or read-only"},
          {"--report-dir", "DIR", "Write the reports here too"},
          {.names = "--detach", .help = "Not supported yet"},
      }),
      .run = run,
      .json_on_error = no_run()};
}

}  // namespace felloe::cli
