#include "cli/commands.hpp"
#include "pipeline/validate.hpp"

namespace felloe::cli {

Command report_command() {
  return {
      .name = "report", .help = "Write the reports of a run", .run = [](const Arguments&) -> int {
        throw pipeline::not_built("felloe report").usage();
      }};
}

}  // namespace felloe::cli
