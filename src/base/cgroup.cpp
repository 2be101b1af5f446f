#include "base/cgroup.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace felloe {
namespace {

/// None if the file cannot be read.
Strings words_in(const fs::path& file) {
  try {
    return words(read_file_if_exists(file).value_or(""));
  } catch (const Error&) {
    return {};
  }
}

/// 0 for "max" and -1, which stand for no limit.
std::int64_t limit_at(const Strings& fields, std::size_t index) {
  return index < fields.size() ? std::max<std::int64_t>(parse_int(fields[index]).value_or(0), 0)
                               : 0;
}

}  // namespace

const Cgroups& Cgroups::own() {
  static const Cgroups groups(read_file_if_exists("/proc/self/cgroup").value_or(""),
                              "/sys/fs/cgroup");
  return groups;
}

std::vector<fs::path> Cgroups::folders(const std::string& controller) const {
  std::vector<fs::path> found;
  for (const std::string_view line : lines(membership_)) {
    const std::size_t slash = line.find('/');
    if (slash == std::string_view::npos) continue;
    const bool is_unified = line.starts_with("0::");
    if (!is_unified &&
        !contains(split(replace_all(line.substr(0, slash), ":", ","), ','), controller)) {
      continue;
    }
    // A group may lack the controller, and a container sees its own group at the top.
    for (fs::path group = line.substr(slash);; group = group.parent_path()) {
      found.push_back((is_unified ? mount_ : mount_ / controller) / group.relative_path());
      if (!group.has_relative_path()) break;
    }
  }
  return found;
}

std::optional<std::uint64_t> Cgroups::memory_limit() const {
  std::optional<std::uint64_t> tightest;
  for (const fs::path& folder : folders("memory")) {
    for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
      const std::uint64_t bytes = limit_at(words_in(folder / name), 0);
      if (bytes > 0) tightest = std::min(bytes, tightest.value_or(bytes));
    }
  }
  return tightest;
}

std::optional<int> Cgroups::cpu_limit() const {
  std::optional<int> tightest;
  for (const fs::path& folder : folders("cpu")) {
    Strings fields;
    for (const char* name : {"cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"}) {
      append(fields, words_in(folder / name));
    }
    const std::int64_t quota = limit_at(fields, 0);
    const std::int64_t period = limit_at(fields, 1);
    if (quota == 0 || period == 0) continue;
    const auto cpus = static_cast<int>((quota + period - 1) / period);
    tightest = std::min(cpus, tightest.value_or(cpus));
  }
  return tightest;
}

std::int64_t Cgroups::oom_kills() const {
  for (const fs::path& folder : folders("memory")) {
    for (const char* name : {"memory.oom_control", "memory.events"}) {
      const Strings fields = words_in(folder / name);
      const auto counter = std::ranges::find(fields, "oom_kill");
      if (counter != fields.end()) return limit_at(fields, counter - fields.begin() + 1);
    }
  }
  return 0;
}

}  // namespace felloe
