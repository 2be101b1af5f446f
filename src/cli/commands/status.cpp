#include "engine/status.hpp"

#include "base/json.hpp"
#include "cli/commands.hpp"
#include "cli/project.hpp"
#include "report/run_value.hpp"
#include "report/summary.hpp"

namespace felloe::cli {
namespace {

int status(const Arguments& arguments) {
  const engine::RunRecord run = engine::read_run(project_folder(arguments), arguments.get("run"));
  print(arguments.has("--json")
            ? to_pretty_json(report::to_value(run))
            : report::summary(run, stdout_terminal().colour, stdout_terminal()));
  return run.ok() ? 0 : 1;
}

}  // namespace

Command status_command() {
  return {
      .name = "status",
      .help = "Show a run's summary; exit 0 only if it has succeeded",
      .options = {{"run", "RUN", "Its number; the latest by default"}, file_option, json_option},
      .run = status,
      .json_on_error = no_run()};
}

}  // namespace felloe::cli
