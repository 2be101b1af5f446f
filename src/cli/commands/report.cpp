
#include "cli/commands.hpp"
#include "cli/project.hpp"
#include "engine/status.hpp"
#include "report/reports.hpp"

namespace felloe::cli {
namespace {

const report::Format* format_to_print(const Arguments& arguments) {
  const std::string name = arguments.get("--format").value_or("json");
  if (arguments.has("--json") && name != "json") {
    throw Error("--json and --format {} both want stdout", name).usage();
  }
  if (!arguments.has("--json") && !arguments.has("--format")) return nullptr;
  const auto found = std::ranges::find(report::formats(), name, &report::Format::name);
  if (found != report::formats().end()) return &*found;
  throw Error("unknown format '{}'", name).fix("write html, junit, json or markdown").usage();
}

int write_report(const Arguments& arguments) {
  const report::Format* format = format_to_print(arguments);
  const engine::RunRecord run = engine::read_run(project_folder(arguments), arguments.get("run"));
  const report::RunSummary summary(run);
  const auto named = arguments.get("--report-dir");
  const fs::path folder = named ? absolute_in(fs::current_path(), *named) : run.folder() / "report";
  if (named || format == nullptr) report::write_reports(summary, {folder});
  if (format != nullptr) {
    print(format->render(summary, {}));
  } else {
    for (const report::Format& each : report::formats()) {
      print((folder / each.file).string() + "\n");
    }
  }
  try {
    summary.throw_if_damaged();
  } catch (const Error& error) {
    // Not passed on: with --json, that would print a second document.
    say(render(error, stderr_terminal().colour));
  }
  return summary.ok() ? 0 : 1;
}

}  // namespace

Command report_command() {
  return {.name = "report",
          .help = "Write a run's reports; exit 0 only if it has succeeded",
          .options = {{"run", "RUN", "Its number; the latest by default"},
                      {"-o,--report-dir", "DIR", "Where to write them; beside its logs by default"},
                      {"--format", "NAME", "Print one instead: html, junit, json or markdown"},
                      file_option,
                      json_option},
          .run = write_report,
          .json_on_error = no_run()};
}

}  // namespace felloe::cli
