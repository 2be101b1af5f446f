#pragma once

#include "base/file.hpp"
#include "base/text.hpp"

namespace felloe::pipeline {

/// Gives a version on this machine, such as "3.12", whose minor number is at least `oldest`.
using ChoosePython = std::function<std::string(int oldest)>;

/// A commented pipeline file for the Python or CMake project in `folder`. Throws a usage Error if
/// the folder holds neither kind.
std::string starter_file(const fs::path& folder, const ChoosePython& choose_python);

}  // namespace felloe::pipeline
