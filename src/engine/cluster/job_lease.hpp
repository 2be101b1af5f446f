#pragma once

#include <thread>

#include "base/file.hpp"
#include "base/units.hpp"

namespace felloe::engine {

/// A node's hold on a job's folder. When a batch system gives up on a node, the job's processes
/// often live on and still reach the file system. So the holder keeps looking whether its lease has
/// been revoked, and whoever wants the folder next revokes it and waits for the holder to leave.
class JobLease : Immovable {
 public:
  /// A holder that has not left by then is taken for dead.
  static constexpr Duration time_to_leave = std::chrono::seconds(10);

  /// For one life of the submission `token`. `on_loss` is called from another thread.
  JobLease(const fs::path& project, std::string_view job, std::string_view token,
           std::function<void()> on_loss, Duration patience = time_to_leave);
  ~JobLease();

  bool is_lost() const;
  /// Once the job's processes have ended. The destructor does so too.
  void give_back() const;

  /// Tells that submission, if it holds the job, that nobody waits for it any more.
  static void revoke(const fs::path& project, std::string_view job, std::string_view token);
  /// Revokes the leases on all jobs, and waits for their holders to leave, or for a stop signal.
  static void evict_all(const fs::path& project);

 private:
  fs::path file_;
  std::string mark_;
  std::jthread watcher_;
};

}  // namespace felloe::engine
