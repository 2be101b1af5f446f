#pragma once

#include "base/file.hpp"
#include "base/hash.hpp"

namespace felloe {

/// If the file reads like a pointer of Git LFS: the SHA-256 of the file that it stands for.
std::optional<Digest> read_lfs_pointer(const fs::path& file);

}  // namespace felloe
