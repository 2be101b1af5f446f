// Finding CUDA, ROCm and oneAPI.
#pragma once

#include "gpu/detect/detect_host.hpp"

namespace felloe::toolkit {

struct Toolkit {
  gpu::Vendor vendor;
  std::string version;  ///< Empty if it does not tell.
  fs::path path;
  fs::path libraries;  ///< Empty if it has no such folder.
};

/// Every toolkit on `host`: for each vendor, those that its environment chooses come first.
std::vector<Toolkit> find_toolkits(const gpu::Host& host);

/// This machine's toolkits of one vendor whose version is `version`, or starts with that and a dot;
/// all of them if it is empty. Those that `env` chooses come first.
std::vector<Toolkit> matching_toolkits(const Environment& env, gpu::Vendor vendor,
                                       const std::string& version);

/// The library folders of the toolkits that `env` chooses, by a variable such as CUDA_HOME or by a
/// compiler on PATH. They are often missing from ld.so.conf.
std::vector<fs::path> library_folders(const Environment& env);

}  // namespace felloe::toolkit
