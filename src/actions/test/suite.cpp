#include "actions/test/suite.hpp"

namespace felloe::actions {

std::string printed_by(Context& context, std::string_view what, Command script) {
  const fs::path file = context.paths.build / "listing";
  script.argv.back().insert(0, fmt::format("exec >{}\n", shell_word(file.native())));
  context.require(what, script);
  return read_text(file);
}

}  // namespace felloe::actions
