// CUDA for a job that asks for a version of it.
#pragma once

#include "toolkit/installations.hpp"

namespace felloe::toolkit {

/// Installs `cuda_set`, laid out as NVIDIA's installer would: with `include` and `lib64`.
Supply cuda_supply(const Value& keys, const store::Store& store);

/// Whether the toolkit at `root` has the headers that ATen's include.
bool has_library_headers(const fs::path& root);
/// Whether its nvcc works with `compiler`, which is a command line such as CXX holds.
bool accepts_compiler(const fs::path& root, const std::string& compiler, const Environment& env,
                      const Ask& ask);

}  // namespace felloe::toolkit
