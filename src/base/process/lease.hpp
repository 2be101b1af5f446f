// Exclusive use of something, on file systems where flock cannot be trusted.
//
// The lease's folder holds numbered generations, and the highest one is the lease. To take it over
// from a dead or finished holder, a process renames a folder of its own to the next number, which
// only one contender can do. Nobody ever deletes the highest generation, so there is no moment at
// which two contenders, each having found the same dead holder, could both succeed.
#pragma once

#include <thread>

#include "base/file.hpp"
#include "base/process/process_tree.hpp"

namespace felloe {

struct LeaseHolder {
  std::string host;
  ProcessId process;
};

class Lease {
 public:
  /// Nothing if a live process holds it.
  static std::optional<Lease> take(const fs::path& folder);
  /// A holder on this machine is alive while its process is; any other, until its heartbeat has
  /// been silent for a minute.
  static std::optional<LeaseHolder> holder(const fs::path& folder);
  /// Whether the folder was copied from one that was held. Nobody holds the copy.
  static bool is_a_copy(const fs::path& folder);

  Lease(Lease&&) noexcept = default;
  Lease& operator=(Lease&&) = delete;
  ~Lease();

  /// The process on this machine that had it before, and died without giving it back.
  const std::optional<ProcessId>& dead_holder() const { return dead_holder_; }

 private:
  Lease(fs::path generation, std::optional<ProcessId> dead_holder);

  fs::path generation_;
  std::optional<ProcessId> dead_holder_;
  std::jthread heartbeat_;
};

/// Equal for two processes exactly when they see the same pids: one boot, one pid namespace.
std::string pid_space();

}  // namespace felloe
