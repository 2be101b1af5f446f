#include "toolkit/package_sets.hpp"

#include <array>

#include "base/system.hpp"
#include "gpu/code.hpp"

namespace felloe::toolkit {
namespace {

using gpu::Release;

/// The first CUDA whose nvcc accepts each GCC. Later ones get GCC 13 too, which torch itself is
/// built with, so that a matrix shares one compiler.
constexpr auto compilers = std::to_array<std::pair<Release, int>>(
    {{{12, 4}, 13}, {{12, 0}, 12}, {{11, 4}, 11}, {{0, 0}, 9}});

/// An older CUDA can only be the machine's own.
constexpr Release first_on_conda_forge{12, 0};

Release release_of(const Value& cuda) { return Release::parse(cuda.string() + ".0"); }

int gcc_for(const Value& cuda) {
  if (cuda.is_null()) return compilers.front().second;
  const Release release = release_of(cuda);
  return std::ranges::find_if(compilers, [&](const auto& row) { return row.first <= release; })
      ->second;
}

std::string conda_platform() {
  return "linux-" + (machine_name() == "x86_64" ? "64" : machine_name());
}

}  // namespace

PackageSet cuda_set(const Value& keys) {
  const std::string& version = keys["cuda"].string();
  PackageSet set{
      "cuda-" + version,
      // ATen's headers include those of the last three.
      {"cuda-version=" + version, "cuda-nvcc-impl", "libcublas-dev", "libcusparse-dev",
       "libcusolver-dev"},
      words("cuda-driver-dev libcurand-dev libcufft-dev cuda-nvrtc-dev libnvjitlink-dev "
            "libnvjpeg-dev cuda-nvtx-dev cuda-nvml-dev cuda-profiler-api cuda-cuobjdump")};
  for (const std::string& library : keys["libraries"].strings()) {
    set.name += " " + library;
    set.specs.push_back(library);
  }
  return set;
}

PackageSet compiler_set(const Value& keys) {
  const int gcc = gcc_for(keys["cuda"]);
  return {fmt::format("gcc-{}-glibc-{}", gcc, glibc_of(keys)),
          {fmt::format("gxx_impl_{}={}", conda_platform(), gcc),
           fmt::format("sysroot_{}={}", conda_platform(), glibc_of(keys))}};
}

std::vector<PackageSet> package_sets(const Value& keys) {
  std::vector<PackageSet> sets;
  const bool has_cuda = !keys["cuda"].is_null();
  if (has_cuda && first_on_conda_forge <= release_of(keys["cuda"])) sets.push_back(cuda_set(keys));
  if (has_cuda || !keys["glibc"].is_null()) sets.push_back(compiler_set(keys));
  return sets;
}

std::string glibc_of(const Value& keys) { return keys["glibc"].string_or("2.28"); }

std::optional<std::string> platform_tag(const Value& keys) {
  if (keys["glibc"].is_null()) return std::nullopt;
  return fmt::format("manylinux_{}_{}", replace_all(glibc_of(keys), ".", "_"), machine_name());
}

}  // namespace felloe::toolkit
