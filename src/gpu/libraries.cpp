#include "gpu/libraries.hpp"

#include <algorithm>
#include <array>
#include <string>

namespace felloe::gpu {
namespace {

using namespace std::string_view_literals;

/// Up to ".so". ROCm has no entry: all of its user space may be bundled.
constexpr std::array driver_libraries{
    // NVIDIA
    "libcuda"sv, "libcudadebugger"sv, "libEGL_nvidia"sv, "libGLX_nvidia"sv, "libnvcuvid"sv,
    "libnvidia-allocator"sv, "libnvidia-cfg"sv, "libnvidia-encode"sv, "libnvidia-fatbinaryloader"sv,
    "libnvidia-fbc"sv, "libnvidia-gpucomp"sv, "libnvidia-ml"sv, "libnvidia-ngx"sv,
    "libnvidia-nvvm"sv, "libnvidia-opencl"sv, "libnvidia-opticalflow"sv,
    "libnvidia-ptxjitcompiler"sv, "libnvoptix"sv,
    // NVIDIA Tegra
    "libnvdla_compiler"sv, "libnvdla_runtime"sv, "libnvrm_gpu"sv, "libnvrm_mem"sv,
    // Intel
    "libigdrcl"sv, "libze_intel_gpu"sv,
    // The Windows Subsystem for Linux
    "libdxcore"sv};

constexpr std::string_view stub_folder = "stubs";
constexpr std::array stub_prefixes{"libcu"sv, "libnpp"sv, "libnv"sv};

}  // namespace

bool is_driver_library(std::string_view file_name) {
  const std::size_t end = file_name.find(".so");
  return end != std::string_view::npos &&
         std::ranges::count(driver_libraries, file_name.substr(0, end)) > 0;
}

bool is_link_stub(const std::filesystem::path& path) {
  const std::string name = path.filename();
  return path.parent_path().filename() == stub_folder &&
         std::ranges::any_of(stub_prefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

}  // namespace felloe::gpu
