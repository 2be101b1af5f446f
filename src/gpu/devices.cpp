#include "gpu/devices.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"

namespace felloe::gpu {

Devices detect_devices(const Environment& /*env*/, const std::filesystem::path& /*sysroot*/) {
  throw Error("felloe cannot detect GPUs yet").fix("declare them with --gpus VENDOR:COUNT");
}

Devices declare_devices(const Strings& items, const Environment& /*env*/) {
  Devices devices;
  for (const std::string& item : items) {
    constexpr std::array vendors{Vendor::cuda, Vendor::rocm, Vendor::xpu};
    const auto pair = split_once(item, ':');
    const auto* vendor = std::ranges::find(vendors, pair ? pair->first : "", vendor_name);
    const auto count = pair ? parse_int(pair->second) : std::nullopt;
    if (vendor == vendors.end() || !count) throw Error("'{}' is not VENDOR:COUNT", item).usage();
    for (int index = 0; index < *count; ++index)
      devices.push_back({*vendor, std::to_string(index)});
  }
  return devices;
}

void set_visible(Environment& env, const Devices& devices) {
  if (devices.empty()) return;
  constexpr std::array variables{"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
                                 "ZE_AFFINITY_MASK"};
  Strings selectors;
  for (const Device& device : devices) selectors.push_back(device.selector);
  env[variables.at(static_cast<std::size_t>(devices.front().vendor))] = join(selectors, ",");
}

}  // namespace felloe::gpu
