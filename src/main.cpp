#include "base/stop.hpp"
#include "base/terminal.hpp"
#include "cli/commands.hpp"

int main(int argc, char** argv) {
  using namespace felloe::cli;
  felloe::reserve_standard_streams();
  felloe::catch_signals();
  const Command felloe{
      .name = "felloe",
      .help = "Takes a GPU library from its source to audited, tested wheels.",
      .subcommands = {init_command(), run_command(), recipe_command(), status_command(),
                      logs_command(), resume_command(), cancel_command(), report_command(),
                      list_command(), why_command(), shell_command(), cache_command(),
                      wheel_command(), inspect_command(), doctor_command(), internal_command()},
  };
  return run_command_line(felloe, {argv + 1, argv + argc});
}
