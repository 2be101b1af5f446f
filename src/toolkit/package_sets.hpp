// The conda-forge packages that a step's `toolkit` table stands for.
#pragma once

#include "base/value.hpp"

namespace felloe::toolkit {

/// What is installed together, into one folder.
struct PackageSet {
  std::string name;  ///< "cuda-12.6", "gcc-13-glibc-2.28". Equal names mean equal specs.
  Strings specs;
  Strings optional_specs;  ///< Not every release has these.
};

/// nvcc and the libraries, for a table that has `cuda`.
PackageSet cuda_set(const Value& keys);
/// A GCC that the table's nvcc accepts, and the glibc of `glibc_of`.
PackageSet compiler_set(const Value& keys);
/// All that felloe may install for the table. It is the same on every machine of one architecture.
std::vector<PackageSet> package_sets(const Value& keys);

/// The glibc that felloe's own compiler builds against.
std::string glibc_of(const Value& keys);
/// "manylinux_2_28_x86_64"; nothing unless the table has `glibc`.
std::optional<std::string> platform_tag(const Value& keys);

}  // namespace felloe::toolkit
