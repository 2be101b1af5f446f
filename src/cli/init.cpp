#include "actions/interpreter.hpp"
#include "base/json.hpp"
#include "base/terminal.hpp"
#include "cli/commands.hpp"
#include "cli/recipe_book.hpp"
#include "pipeline/starter.hpp"

namespace felloe::cli {
namespace {

std::optional<std::string> ask(const felloe::Command& command) {
  try {
    const Captured done = capture(command, {}, deadline_after(std::chrono::seconds(30)));
    return done.status.ok() ? std::optional(done.output) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::string choose_python(int oldest) {
  const auto fits = [&](const actions::Interpreter& found) {
    return found.has_venv && parse_int(split(found.version, '.').at(1)) >= oldest;
  };
  const auto found = actions::find_interpreters(inherited_environment(), ask, fits);
  if (!found.empty() && fits(found.back())) return found.back().short_version();
  return oldest > 0 ? fmt::format("3.{}", oldest) : "3";
}

int init(const Arguments& arguments) {
  const fs::path file = fs::current_path() / "felloe.toml";
  if (link_status(file) && !arguments.has("--force")) {
    throw Error("felloe.toml exists already").fix("edit it, or replace it with --force").usage();
  }
  const auto recipe = arguments.get("--recipe");
  write_file_atomically(file, recipe ? std::string(built_in_recipe(*recipe))
                                     : pipeline::starter_file(file.parent_path(), choose_python));
  say(fmt::format("wrote felloe.toml; next: {}\n",
                  recipe ? "felloe recipe felloe.toml --help" : "felloe run"));
  if (arguments.has("--json")) print(to_pretty_json(Value::table({{"ok", true}, {"file", file}})));
  return 0;
}

}  // namespace

Command init_command() {
  return {.name = "init",
          .help = "Write a felloe.toml for the project in this folder",
          .options = {{.names = "--recipe",
                       .value = "NAME",
                       .help = "Copy out a built-in recipe, to edit",
                       .choices = built_in_recipes()},
                      {.names = "--force", .help = "Replace an existing file"},
                      json_option},
          .run = init};
}

}  // namespace felloe::cli
