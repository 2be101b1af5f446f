// Facts about the machine that felloe runs on.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace felloe {

std::string host_name();
/// The processor as the kernel names it: "x86_64", "aarch64".
std::string machine_name();
/// The C library that felloe runs with: "glibc 2.36".
std::string libc_version();
/// A field of /etc/os-release, such as ID; empty if there is none.
std::string os_release(std::string_view field);
/// As much of the machine's as felloe's cgroups allow.
std::uint64_t physical_memory();
/// What one compiler is reckoned to need. nvcc takes about this for a file with torch's headers.
inline constexpr std::uint64_t memory_per_compile = std::uint64_t{2} << 30;

/// What a cached job runs under, so that its outputs are the same for everyone.
inline constexpr mode_t usual_umask = 022;
/// This process's. Safe from several threads, except on kernels before 4.7.
mode_t current_umask();

}  // namespace felloe
