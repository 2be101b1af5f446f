#pragma once

#include "engine/cluster/job_lease.hpp"

namespace felloe::engine {

/// A process beside felloe on a node, for when the batch system no longer reaches that node. If
/// felloe dies, or does not react to the loss of its lease, the guard ends the job's processes and
/// gives the lease back.
class JobGuard : Immovable {
 public:
  /// It forks, so no other thread may hold a lock.
  explicit JobGuard(const JobLease& lease);
  ~JobGuard();

 private:
  pid_t pid_;
};

}  // namespace felloe::engine
