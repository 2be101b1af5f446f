// Device code as it lies in a file.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace felloe::gpu {

enum class Vendor { cuda, rocm, xpu };

std::string_view vendor_name(Vendor vendor);

/// Code for one architecture.
struct Code {
  Vendor vendor;
  std::string arch;         ///< "sm_90a", "gfx90a:xnack-", "spir64"
  std::string kind;         ///< "sass", "ptx", "lto", "hsaco", "bitcode", "spirv", "zebin", "kpack"
  std::uint64_t bytes = 0;  ///< As stored; in a compressed HIP bundle, as unpacked.
  int ptx_version = 0;      ///< 88 for 8.8.
  bool zstd = false;        ///< Older drivers cannot unpack it.
};

/// Alternatives for the same kernels, of which the runtime loads one. So whether a file runs on a
/// GPU is a question for each of its containers.
struct Container {
  std::vector<Code> codes;
  bool loaded = true;  ///< Not so for what a device link has consumed, and left in the file.
};

using Containers = std::vector<Container>;

struct Tally {
  Vendor vendor;
  std::string arch;
  std::string kind;
  std::size_t count = 0;
  std::uint64_t bytes = 0;
};

/// By vendor, architecture in numerical order, and kind.
std::vector<Tally> tally(const Containers& containers);

}  // namespace felloe::gpu
