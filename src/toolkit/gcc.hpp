// conda-forge's GCC, made to build what a manylinux policy allows.
#pragma once

#include "toolkit/installations.hpp"

namespace felloe::toolkit {

/// Installs `compiler_set`. What it links needs no more of glibc, libstdc++ and libgcc than the
/// policy of its glibc promises, and has no RPATH into the installation.
Supply gcc_supply(const Value& keys, const store::Store& store);

/// The places in such an installation.
struct Gcc {
  explicit Gcc(const fs::path& root);

  fs::path programs;  ///< gcc, g++, ld and the others, under their plain names.
  fs::path runtimes;  ///< The libraries that its programs may need, such as libgomp.
  fs::path sysroot;
};

}  // namespace felloe::toolkit
