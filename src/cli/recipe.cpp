#include "cli/commands.hpp"
#include "cli/running.hpp"

namespace felloe::cli {
namespace {

int recipe(const Arguments& arguments) {
  const Strings& words = arguments.all("words");
  Arguments with_file = arguments;
  with_file.add("--file", {words.at(0)});
  return carry_out(
      arguments, make_order(arguments, load_pipeline(with_file), {words.begin() + 1, words.end()}));
}

}  // namespace

Command recipe_command() {
  std::vector<Option> options = run_options();
  options.push_back({.names = "words",
                     .value = "NAME|FILE [FLAG…] [STEP…]",
                     .help = "The recipe, its flags and its steps",
                     .repeats = true});
  return {.name = "recipe",
          .help = "Run a pipeline whose params are flags; with no name, list the built-in ones",
          .options = std::move(options),
          .run = recipe,
          .json_on_error = no_run(),
          .passes_on = true};
}

}  // namespace felloe::cli
