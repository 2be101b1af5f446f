#include "cli/starter.hpp"

#include "actions/compile/build_files.hpp"
#include "base/glob.hpp"
#include "base/json.hpp"
#include "pipeline/document.hpp"

namespace felloe::cli {
namespace {

constexpr std::string_view opening =
    R"(# `felloe run` runs this file, and `felloe list` shows its jobs.
format = 1
)";

constexpr std::string_view cmake_steps = R"(
# Change this for one run: felloe run --set mode=Debug
[params]
mode = { default = "Release", choices = ["Debug", "Release", "RelWithDebInfo"] }

# Configures and builds a private copy of this folder. It runs again only when something that it
# reads has changed.
[steps.build]
cmake.source = "."
cmake.type = "{{ params.mode }}"
# cmake.defines.CMAKE_CUDA_ARCHITECTURES = "80;90"
)";

constexpr std::string_view with_install = R"(export = "dist"   # a copy of what the project installs
)";

constexpr std::string_view without_install =
    R"(cmake.install = false   # no install() was found, so the output is the build tree
)";

constexpr std::string_view with_ctest =
    R"(cmake.install = false   # the output is the build tree, which CTest needs

# Each of CTest's tests is a case.
[steps.tests]
)";

constexpr std::string_view install_step = R"(
[steps.install]
needs = ["tests"]
run = "cmake --install {{ steps.build.out }} --prefix {{ out }}"
)";

/// Whether any CMakeLists.txt of the project has a line that starts with one of these commands.
bool calls(const fs::path& folder, std::initializer_list<std::string_view> commands) {
  return std::ranges::any_of(
      expand_glob(folder, "**/CMakeLists.txt", is_hidden), [&](const std::string& path) {
        const std::string text = lower_case(read_text(path));
        return std::ranges::any_of(lines(text), [&](std::string_view line) {
          return contains(line, "(") && is_one_of(trim(line.substr(0, line.find('('))), commands);
        });
      });
}

std::string cmake_starter(const fs::path& folder) {
  const bool installs = calls(folder, {"install"});
  std::string text(cmake_steps);
  const auto tests = starter_ctest(folder);
  if (!tests) return text.append(installs ? with_install : without_install);
  for (const std::string& name : tests->switches) {
    text +=
        commented(fmt::format("cmake.defines.{} = true", name), "the tests are behind this option");
  }
  text += with_ctest;
  text += fmt::format("test.ctest = \"{{{{ steps.build.out }}}}{}\"\n",
                      tests->folder.empty() ? "" : "/" + tests->folder);
  return installs ? text.append(install_step).append(with_install) : text;
}

}  // namespace

std::string toml_strings(Strings items) {
  // A JSON string is a TOML string too.
  for (std::string& item : items) item = to_json(replace_all(item, "{{", "{{ '{{' }}"));
  return join(items, ", ");
}

std::string commented(std::string_view line, std::string_view comment) {
  return fmt::format("{:<38} # {}\n", line, comment);
}

std::string starter_file(const fs::path& folder) {
  const Value pyproject = is_file(folder / "pyproject.toml")
                              ? pipeline::read_document(folder / "pyproject.toml").literal()
                              : Value();
  // Many a CMake project has a pyproject.toml only for its linters.
  if (!pyproject["project"].is_null() || !pyproject["build-system"].is_null() ||
      is_file(folder / "setup.py")) {
    return std::string(opening) + starter_wheel(folder, actions::project_files(folder), pyproject);
  }
  if (is_file(folder / "CMakeLists.txt")) return std::string(opening) + cmake_starter(folder);
  throw Error("found no project in {}", folder.string())
      .fix("run this beside a pyproject.toml, setup.py or CMakeLists.txt")
      .usage();
}

}  // namespace felloe::cli
