#include "base/json.hpp"
#include "cli/commands.hpp"
#include "cli/running.hpp"
#include "report/run_value.hpp"
#include "report/summary.hpp"

namespace felloe::cli {
namespace {

int cancel(const Arguments& arguments) {
  const engine::RunRecord run = cancel_run(project_folder(arguments), arguments.get("run"));
  const bool is_wound_up = wind_up(saved_request(run), run);
  say(report::summary(run, stderr_terminal().colour));
  if (arguments.has("--json")) print(to_pretty_json(report::to_value(run)));
  return run.finished && is_wound_up ? 0 : 1;
}

}  // namespace

Command cancel_command() {
  return {
      .name = "cancel",
      .help = "Stop a run, with its containers and Slurm jobs",
      .options = {{"run", "RUN", "Its number; the latest by default"}, file_option, json_option},
      .run = cancel,
      .json_on_error = no_run()};
}

}  // namespace felloe::cli
