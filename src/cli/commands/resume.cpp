#include <csignal>

#include "base/secrets/known.hpp"
#include "cli/commands.hpp"
#include "cli/running.hpp"
#include "engine/engine.hpp"
#include "report/console.hpp"

namespace felloe::cli {
namespace {

int resume(const Arguments& arguments) {
  for (const std::string& setting : arguments.all("--set")) {
    const auto pair = split_once(setting, '=');
    if (!pair) throw Error("--set takes NAME=VALUE").usage();
    note_secrets(std::string(pair->first), pair->second);
  }
  const engine::RunRecord run = engine::resume(project_folder(arguments), arguments.get("run"),
                                               *std::make_unique<report::Console>());
  if (!run.finished && stop_signal() == SIGHUP) return 128 + SIGHUP;
  return conclude(arguments, saved_request(run), run);
}

}  // namespace

Command resume_command() {
  return {.name = "resume",
          .help = "Go on with a run that was detached, or whose felloe was killed",
          .options = {{"run", "RUN", "Its number; the latest by default"},
                      {.names = "--set",
                       .value = "NAME=VALUE",
                       .help = "Give again a param that holds a credential; it changes no param",
                       .repeats = true},
                      file_option,
                      json_option},
          .run = resume,
          .json_on_error = no_run()};
}

}  // namespace felloe::cli
