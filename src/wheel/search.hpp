#pragma once

#include <filesystem>
#include <optional>
#include <vector>

namespace felloe::wheel {

using Folders = std::vector<std::filesystem::path>;

/// Where libraries are looked for on this machine, in this order, besides a binary's own RPATH.
struct SearchPath {
  Folders library_path;           ///< Stands for LD_LIBRARY_PATH.
  std::optional<Folders> system;  ///< Replaces ld.so.conf and the default folders.
  Folders fallback;
};

}  // namespace felloe::wheel
