// What is known about the GPU vendors' libraries by name.
#pragma once

#include <filesystem>
#include <string_view>

namespace felloe::gpu {

/// Whether a library comes with the GPU driver. It must match the kernel module of the machine that
/// it runs on, so a wheel can never bring its own.
bool is_driver_library(std::string_view file_name);

/// Whether this is one of a toolkit's stand-ins for linking, whose functions all fail.
bool is_link_stub(const std::filesystem::path& path);

}  // namespace felloe::gpu
