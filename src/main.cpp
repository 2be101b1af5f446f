#include "actions/compile/launcher_settings.hpp"
#include "base/process/stop.hpp"
#include "base/terminal.hpp"
#include "cli/commands.hpp"
#include "worker/launcher/launcher.hpp"

int main(int argc, char** argv) {
  felloe::reserve_standard_streams();
  felloe::catch_signals();
  // This runs for every compile of a build, and its arguments are the compiler's.
  if (argc > 3 && argv[1] == felloe::actions::launcher_command) {
    return felloe::worker::launch_compiler({argv + 2, argv + argc});
  }
  return felloe::cli::run_command_line(felloe::cli::root_command(), {argv + 1, argv + argc});
}
