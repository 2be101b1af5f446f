#pragma once

#include <optional>

#include "base/error.hpp"
#include "base/source.hpp"
#include "gpu/code.hpp"

namespace felloe::wheel {

struct Inspected {
  std::string path;  ///< Inside `wheel`, if there is one.
  std::string wheel;
  gpu::Containers containers;
  std::optional<Diagnostic> fault;
};

/// The device code in a file, or in each file of a folder or a wheel that has any. A file that
/// cannot be read has a fault, and the others go on.
std::vector<Inspected> inspect(const fs::path& path, int threads);

/// The same for one member of a wheel.
Inspected inspect_member(Source& member);

}  // namespace felloe::wheel
