// What the kernel's control groups allow felloe, under either version of them.
#pragma once

#include "base/file.hpp"

namespace felloe {

/// The groups that one process is in, each with those above it.
class Cgroups {
 public:
  /// `membership` is the text of /proc/PID/cgroup.
  Cgroups(std::string membership, fs::path mount)
      : membership_(std::move(membership)), mount_(std::move(mount)) {}
  static const Cgroups& own();

  /// The tightest limits; nothing if there is none.
  std::optional<std::uint64_t> memory_limit() const;
  std::optional<int> cpu_limit() const;
  /// How many processes the kernel has killed for lack of memory so far; 0 if that is not known.
  std::int64_t oom_kills() const;

 private:
  /// The innermost first.
  std::vector<fs::path> folders(const std::string& controller) const;

  std::string membership_;
  fs::path mount_;
};

inline std::int64_t oom_kills() { return Cgroups::own().oom_kills(); }

}  // namespace felloe
