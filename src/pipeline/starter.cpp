#include "pipeline/starter.hpp"

#include <algorithm>

#include "base/glob.hpp"
#include "base/json.hpp"
#include "pipeline/document.hpp"

namespace felloe::pipeline {
namespace {

constexpr std::string_view opening =
    R"(# `felloe run` runs this file, and `felloe list` shows its jobs.
format = 1
)";

constexpr std::string_view wheel_steps = R"(
# Change these for one run: felloe run --set pythons=3.12,3.13
[params]
pythons = { default = [@PYTHON@], help = "CPython versions to build for" }

# A step makes one job for each value of the axes in its `each`.
[axes]
python = "{{ params.pythons }}"

# Builds in a private copy of this folder, grafts the libraries that the wheel needs, checks it, and
# copies it into wheelhouse/. It runs again only when something that it reads has changed.
[steps.wheel]
each = ["python"]
wheel.source = "."
wheel.python = "{{ python }}"
# wheel.local-version = "cuda13"       # tells the wheels of several toolkits apart
# wheel.exclude = ["libcublas.so.*"]   # libraries that users install themselves
)";

constexpr std::string_view test_step = R"(
# Installs the wheel into a fresh environment, and runs the command once for each case.
[steps.tests]
each = ["python"]
test.python = "{{ python }}"
test.install = ["{{ steps.wheel.out }}"@REQUIREMENTS@]
)";

constexpr std::string_view pytest_cases = R"(test.files = [@FILES@]
test.command = "pytest {{ case }} --junitxml {{ junit }}"
)";

constexpr std::string_view import_cases =
    R"(# No test files were found, so this only imports the package.
test.cases = [@PACKAGE@]
test.command = "python -c 'import sys; __import__(sys.argv[1])' {{ case }}"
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

[steps.tests]
test.cases = ["ctest"]
test.command = "ctest --test-dir {{ steps.build.out }} --output-on-failure --output-junit {{ junit }}"
)";

constexpr std::string_view install_step = R"(
[steps.install]
needs = ["tests"]
run = "cmake --install {{ steps.build.out }} --prefix {{ out }}"
)";

/// A JSON string is a TOML string too.
std::string toml_strings(Strings items) {
  for (std::string& item : items) item = to_json(replace_all(item, "{{", "{{ '{{' }}"));
  return join(items, ", ");
}

Strings matches(const fs::path& folder, const std::string& pattern) {
  return expand_glob(folder, pattern, is_hidden);
}

/// The minor version in the lower bound of `requires-python`; 0 if there is none.
int oldest_python(const Value& pyproject) {
  const std::string requirement = pyproject["project"]["requires-python"].string_or("");
  const std::size_t bound = std::min(requirement.find(">="), requirement.find("~="));
  if (bound == std::string::npos) return 0;
  const Strings parts = split(requirement.substr(bound, requirement.find(',', bound) - bound), '.');
  return parts.size() > 1 ? static_cast<int>(parse_int(trim(parts[1])).value_or(0)) : 0;
}

/// Those of the build's requirements that the tests import: many projects declare numpy only there.
Strings imported_build_requirements(const fs::path& folder, const Value& pyproject,
                                    const Strings& patterns) {
  std::string sources;
  for (const std::string& pattern : patterns) {
    for (const std::string& path : matches(folder, pattern)) sources += "\n" + read_file(path);
  }
  Strings requirements = pyproject["build-system"]["requires"].strings();
  std::erase_if(requirements, [&](const std::string& requirement) {
    const std::string name(requirement.begin(),
                           std::ranges::find_if_not(requirement, is_word_char));
    return !contains(sources, "\nimport " + name) && !contains(sources, "\nfrom " + name);
  });
  return requirements;
}

Strings test_requirements(const fs::path& folder, const Value& pyproject, const Strings& patterns) {
  Strings all = imported_build_requirements(folder, pyproject, patterns);
  all.insert(all.begin(), "pytest");
  for (const Value* groups :
       {&pyproject["project"]["optional-dependencies"], &pyproject["dependency-groups"]}) {
    for (const std::string_view name : {"test", "tests", "testing"}) {
      for (const Value& item : (*groups)[name].items()) {
        if (item.is_string() && item != "pytest") all.push_back(item.string());
      }
    }
  }
  return all;
}

Strings test_patterns(const fs::path& folder) {
  Strings patterns{"tests/**/test_*.py", "tests/**/*_test.py", "test/**/test_*.py",
                   "test/**/*_test.py", "test_*.py"};
  std::erase_if(patterns,
                [&](const std::string& pattern) { return matches(folder, pattern).empty(); });
  return patterns;
}

/// The one package or module that the project seems to install; empty if that is unclear.
std::string guess_package(const fs::path& folder, const Value& pyproject) {
  std::string name = lower_case(replace_all(pyproject["project"]["name"].string_or(""), "-", "_"));
  Strings packages;
  for (const std::string root : {"", "src/", "python/"}) {
    if (!name.empty() &&
        (is_file(folder / root / (name + ".py")) || is_folder(folder / root / name))) {
      return name;
    }
    for (const fs::path marker : matches(folder, root + "*/__init__.py")) {
      packages.push_back(marker.parent_path().filename());
    }
  }
  return packages.size() == 1 && !packages.front().starts_with("test") ? packages.front() : "";
}

std::string python_starter(const fs::path& folder, const Value& pyproject,
                           const std::string& python) {
  std::string text = replace_all(wheel_steps, "@PYTHON@", toml_strings({python}));
  if (const Strings patterns = test_patterns(folder); !patterns.empty()) {
    text += replace_all(test_step, "@REQUIREMENTS@",
                        ", " + toml_strings(test_requirements(folder, pyproject, patterns)));
    return text + replace_all(pytest_cases, "@FILES@", toml_strings(patterns));
  }
  const std::string package = guess_package(folder, pyproject);
  if (package.empty()) return text;
  return text + replace_all(test_step, "@REQUIREMENTS@", "") +
         replace_all(import_cases, "@PACKAGE@", toml_strings({package}));
}

/// Whether any CMakeLists.txt of the project has a line that starts with one of these commands.
bool calls(const fs::path& folder, std::initializer_list<std::string_view> commands) {
  return std::ranges::any_of(matches(folder, "**/CMakeLists.txt"), [&](const std::string& path) {
    const std::string text = lower_case(read_file(path));
    return std::ranges::any_of(lines(text), [&](std::string_view line) {
      return contains(line, "(") && is_one_of(trim(line.substr(0, line.find('('))), commands);
    });
  });
}

/// An indented enable_testing() is behind an option, which may be off.
bool has_ctest(const fs::path& folder) {
  const std::string top = "\n" + lower_case(read_file(folder / "CMakeLists.txt"));
  return (contains(top, "\nenable_testing") || contains(top, "\ninclude(ctest)")) &&
         calls(folder,
               {"add_test", "catch_discover_tests", "gtest_add_tests", "gtest_discover_tests"});
}

std::string cmake_starter(const fs::path& folder) {
  const bool installs = calls(folder, {"install"});
  std::string text(cmake_steps);
  if (!has_ctest(folder)) return text.append(installs ? with_install : without_install);
  text += with_ctest;
  return installs ? text.append(install_step).append(with_install) : text;
}

}  // namespace

std::string starter_file(const fs::path& folder, const ChoosePython& choose_python) {
  const Value pyproject = is_file(folder / "pyproject.toml")
                              ? read_document(folder / "pyproject.toml").literal()
                              : Value();
  // Many a CMake project has a pyproject.toml only for its linters.
  if (!pyproject["project"].is_null() || !pyproject["build-system"].is_null() ||
      is_file(folder / "setup.py")) {
    return std::string(opening) +
           python_starter(folder, pyproject, choose_python(oldest_python(pyproject)));
  }
  if (is_file(folder / "CMakeLists.txt")) return std::string(opening) + cmake_starter(folder);
  throw Error("found no project in {}", folder.string())
      .fix("run this beside a pyproject.toml, setup.py or CMakeLists.txt")
      .usage();
}

}  // namespace felloe::pipeline
