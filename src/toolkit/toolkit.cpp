#include "toolkit/toolkit.hpp"

#include <set>

namespace felloe::toolkit {
namespace {

using gpu::Host;
using gpu::Vendor;

/// Where a vendor's toolkits are installed.
struct ToolkitPlaces {
  Vendor vendor;
  Strings variables;
  std::string_view compiler;  ///< In the toolkit's bin.
  std::string_view folder;    ///< Holds toolkits whose names start with `prefix`.
  std::string_view prefix;
};

const std::vector<ToolkitPlaces> toolkit_places{
    {Vendor::cuda, {"CUDA_HOME", "CUDA_PATH"}, "nvcc", "/usr/local", "cuda"},
    {Vendor::rocm, {"ROCM_HOME", "ROCM_PATH", "HIP_PATH"}, "hipcc", "/opt", "rocm"},
    {Vendor::xpu, {"CMPLR_ROOT"}, "icpx", "/opt/intel/oneapi/compiler", "20"},
};

/// Nothing if the folder is not a toolkit after all.
std::optional<std::string> toolkit_version(const Host& host, const ToolkitPlaces& places,
                                           const std::string& folder) {
  if (places.vendor == Vendor::cuda) {
    const auto code = parse_int(
        number_after(host.text(folder + "/include/cuda_runtime_api.h"), "#define CUDART_VERSION"));
    if (code) return fmt::format("{}.{}", *code / 1000, *code % 1000 / 10);
    std::string version =
        number_after(replace_all(host.text(folder + "/version.json"), " ", ""), R"("version":")");
    if (!version.empty()) return version;
  }
  if (std::string version = number_after(host.text(folder + "/.info/version"), "");
      !version.empty()) {
    return version;
  }
  if (!host.has(fmt::format("{}/bin/{}", folder, places.compiler))) return std::nullopt;
  const std::string name = fs::path(folder).filename();
  return name.substr(std::min(name.find_first_of("0123456789"), name.size()));
}

Strings chosen_folders(const Host& host, const ToolkitPlaces& places) {
  Strings folders;
  for (const std::string& variable : places.variables) {
    const auto folder = get_env(variable, host.env);
    if (folder && folder->starts_with('/')) folders.push_back(*folder);
  }
  if (const auto compiler = find_program(places.compiler, host.env);
      compiler && host.is_this_machine()) {
    folders.push_back(fs::weakly_canonical(*compiler).parent_path().parent_path());
  }
  return folders;
}

}  // namespace

std::vector<Toolkit> find_toolkits(const Host& host) {
  std::vector<Toolkit> toolkits;
  for (const ToolkitPlaces& places : toolkit_places) {
    Strings folders = chosen_folders(host, places);
    for (const std::string& name : host.names(places.folder)) {
      if (name.starts_with(places.prefix)) folders.push_back(fs::path(places.folder) / name);
    }
    std::set<fs::path> seen;
    for (const std::string& folder : folders) {
      std::error_code ignored;
      if (!seen.insert(fs::canonical(host.path(folder), ignored)).second) continue;
      const auto version = toolkit_version(host, places, folder);
      if (!version) continue;
      const fs::path libraries =
          host.path(folder) / (host.has(folder + "/lib64") ? "lib64" : "lib");
      toolkits.push_back({places.vendor, *version, folder, is_folder(libraries) ? libraries : ""});
    }
  }
  return toolkits;
}

std::vector<Toolkit> matching_toolkits(const Environment& env, Vendor vendor,
                                       const std::string& version) {
  std::vector<Toolkit> toolkits = find_toolkits({env, "/"});
  std::erase_if(toolkits, [&](const Toolkit& one) {
    return one.vendor != vendor ||
           !(version.empty() || (one.version + ".").starts_with(version + "."));
  });
  return toolkits;
}

std::vector<fs::path> library_folders(const Environment& env) {
  std::vector<fs::path> folders;
  for (const ToolkitPlaces& places : toolkit_places) {
    for (const std::string& root : chosen_folders({env, "/"}, places)) {
      folders.insert(folders.end(), {root + "/lib64", root + "/lib"});
    }
  }
  return folders;
}

}  // namespace felloe::toolkit
