// What felloe knows of PyTorch: its releases, its libraries and its two ABIs. An installed torch is
// read from its files, and never imported.
#pragma once

#include <span>

#include "wheel/installed.hpp"

namespace felloe::wheel {

/// A release as PyPI has it for x86-64.
struct TorchRelease {
  std::string_view version;  ///< "2.16"
  int cuda = 0;              ///< The major version that it was built with.
  int oldest_python = 0;     ///< Minor versions of Python 3.
  int newest_python = 0;
  bool takes_cxx17 = true;  ///< Whether its headers compile as C++17.
};

/// The newest first.
std::span<const TorchRelease> torch_releases();

/// Whether this is one of the libraries that torch itself is made of, such as libc10.so.
bool is_torch_library(std::string_view soname);
bool links_torch(const Binary& binary);
/// Whether a symbol, as mangled, is one that torch's libraries would define.
bool is_torch_symbol(std::string_view symbol);
/// Whether it is one of the C functions that make up the stable ABI.
bool is_stable_torch_symbol(std::string_view symbol);

/// The installed packages whose libraries `import torch` loads: torch, and the vendors' wheels that
/// it requires. None if torch is not installed.
std::vector<Distribution> loaded_with_torch(const Strings& site_folders);

/// An installed torch.
struct Torch {
  std::string version;  ///< As its METADATA has it: "2.16.0", "2.16.0+cpu".
  std::string cuda;     ///< "13.2"; empty unless it was built for CUDA.
  std::string hip;
  fs::path folder;
  bool tells_its_build = false;  ///< An editable install has its files elsewhere.

  /// "2.16"
  std::string release() const;
  /// What its builder takes in TORCH_CUDA_ARCH_LIST, such as "9.0a". None if that cannot be told.
  Strings cuda_archs() const;
  /// What a wheel that was built with it must require: this release or, if the binaries use only
  /// the stable ABI, any from the one that added their newest import.
  std::string requirement_of(const std::vector<Binary>& binaries) const;
};

std::optional<Torch> find_torch(const Strings& site_folders);

}  // namespace felloe::wheel
