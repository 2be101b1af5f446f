#include "engine/gpu_leases.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "base/process/stop.hpp"
#include "base/system.hpp"
#include "engine/device_pool.hpp"
#include "store/store.hpp"

namespace felloe::engine {
namespace {

/// A run that declares its GPUs knows only their numbers, and another may go by UUIDs.
std::vector<fs::path> leases_of(const fs::path& folder, const gpu::Device& device) {
  std::vector<fs::path> paths;
  for (const std::string& name : {device.selector, device.uuid}) {
    if (name.empty()) continue;
    add_once(paths, folder / fmt::format("{}-{}", vendor_name(device.vendor),
                                         replace_all(name, "/", "_")));
  }
  return paths;
}

bool is_ancestor(const ProcessId& process) {
  for (std::int64_t pid = ::getppid(); pid > 0;) {
    if (identify_process(static_cast<pid_t>(pid)) == process) return true;
    const auto status = read_file_if_exists(fmt::format("/proc/{}/status", pid));
    const Strings fields = words(status.value_or(""));
    const auto parent = std::ranges::find(fields, "PPid:");
    pid = fields.end() - parent > 1 ? parse_int(parent[1]).value_or(0) : 0;
  }
  return false;
}

std::optional<std::vector<Lease>> lease_one(const fs::path& folder, const gpu::Device& device) {
  std::vector<Lease> leases;
  for (const fs::path& path : leases_of(folder, device)) {
    if (auto lease = Lease::take(path)) {
      // The jobs of a felloe that was killed may still be using the device.
      if (const auto& dead = lease->dead_holder()) end_process_trees({}, tag_of(*dead));
      leases.push_back(std::move(*lease));
      continue;
    }
    // A run inside a job has that job's GPUs, and would wait for them for ever.
    const auto holder = Lease::holder(path);
    if (!holder || !is_ancestor(holder->process)) return std::nullopt;
  }
  return leases;
}

Strings other_holders(const fs::path& folder, const gpu::Devices& devices) {
  Strings held;
  for (const gpu::Device& device : devices) {
    for (const fs::path& path : leases_of(folder, device)) {
      const auto holder = Lease::holder(path);
      if (!holder || holder->process.pid == ::getpid()) continue;
      add_once(held,
               fmt::format("process {} has {}", holder->process.pid, labels_of({device}).front()));
    }
  }
  return held;
}

}  // namespace

fs::path gpu_lease_folder(const fs::path& sysroot) {
  const auto exists = [&](const char* node) { return file_status(sysroot / node).has_value(); };
  if (std::ranges::none_of(std::array{"dev/nvidiactl", "dev/kfd", "dev/dri", "dev/dxg"}, exists)) {
    return store::default_folder() / "gpus" / host_name();
  }
  // Not under TMPDIR or XDG_RUNTIME_DIR, which differ between a user's sessions.
  fs::path folder = sysroot / fmt::format("tmp/felloe-gpus-{}", ::geteuid());
  ::mkdir(folder.c_str(), 0700);
  struct stat found{};
  if (::lstat(folder.c_str(), &found) != 0 || !S_ISDIR(found.st_mode) ||
      found.st_uid != ::geteuid()) {
    throw Error("cannot lease GPUs: {} is not a folder of your own", folder.string())
        .fix("have it removed, and check that /tmp can be written");
  }
  return folder;
}

std::optional<GpuLoan> lease_gpus(const fs::path& folder, const gpu::Devices& candidates,
                                  std::size_t least, std::size_t most) {
  GpuLoan loan;
  for (const gpu::Device& device : candidates) {
    if (loan.devices.size() == most) break;
    auto leases = lease_one(folder, device);
    if (!leases) continue;
    loan.devices.push_back(device);
    std::ranges::move(*leases, std::back_inserter(loan.leases));
  }
  return loan.devices.size() < least ? std::nullopt : std::optional(std::move(loan));
}

GpuLoan wait_for_gpus(const fs::path& folder, const gpu::Devices& candidates, std::size_t least,
                      std::size_t most, const std::function<void(const Diagnostic&)>& on_waiting) {
  if (candidates.size() < least) throw Error("the machine has lost GPUs during the run");
  // The pause varies, or two runs could keep taking half of what each needs.
  for (bool has_told = false;; pause_for(Duration(100 + now_ns() / 1000 % 100))) {
    if (auto loan = lease_gpus(folder, candidates, least, most)) return std::move(*loan);
    const Strings held = has_told ? Strings() : other_holders(folder, candidates);
    if (held.empty()) continue;
    on_waiting({.message = "it waits for the GPUs of another run: " + some_of(held)});
    has_told = true;
  }
}

}  // namespace felloe::engine
