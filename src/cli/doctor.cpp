#include "cli/commands.hpp"
#include "pipeline/validate.hpp"

namespace felloe::cli {

Command doctor_command() {
  return {
      .name = "doctor",
      .help = "Check this machine's GPUs, and whether wheels will run here",
      .run = [](const Arguments&) -> int { throw pipeline::not_built("felloe doctor").usage(); }};
}

}  // namespace felloe::cli
