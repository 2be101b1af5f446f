#pragma once

#include "base/file.hpp"
#include "base/text.hpp"

namespace felloe::pipeline {

/// A commented pipeline file for the Python or CMake project in `folder`. `pythons` gives the
/// versions on this machine, the preferred one first. Throws a usage Error if the folder holds
/// neither kind.
std::string starter_file(const fs::path& folder, const std::function<Strings()>& pythons);

}  // namespace felloe::pipeline
