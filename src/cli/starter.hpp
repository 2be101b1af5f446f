// The pipeline files that `felloe init` writes. None of the project's code is run for them.
#pragma once

#include "base/file.hpp"
#include "base/text.hpp"
#include "base/value.hpp"

namespace felloe::cli {

/// A commented pipeline file for the Python or CMake project in `folder`. Throws a usage Error if
/// the folder holds neither kind.
std::string starter_file(const fs::path& folder);

// The parts of a starter file; each is defined in the file of its name.
std::string starter_wheel(const fs::path& folder, const Strings& files, const Value& pyproject);

/// Where a CMake project's tests are.
struct CtestSetup {
  std::string folder;  ///< The one that enables testing, from the top; empty for the top itself.
  Strings switches;    ///< The options that have to be turned on for them.
};
std::optional<CtestSetup> starter_ctest(const fs::path& folder);

/// What the test step has to know of the wheel step.
struct StarterBuild {
  bool needs_gpu = false;
  bool has_torch = false;
  std::string text;          ///< The build files' text, which names the compiled modules.
  Strings standard_modules;  ///< Python's own; none if they are unknown.
};
std::string starter_tests(const fs::path& folder, const Strings& files, const Value& pyproject,
                          const StarterBuild& build);

/// `items` as a TOML list, without its brackets.
std::string toml_strings(Strings items);
/// A line of the file, with a comment behind it.
std::string commented(std::string_view line, std::string_view comment);

}  // namespace felloe::cli
