// The order in which the cases of one job may start.
#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <set>

#include "actions/test/case.hpp"

namespace felloe::actions {

/// Processors and GPUs: those of a job, or those that a case takes while it runs.
struct Share {
  int cpus = 0;
  int gpus = 0;
};

/// Hands out the first waiting case that nothing holds back. Safe from several threads.
class CaseQueue {
 public:
  /// `waiting` are indices into `cases` and `shares`. No share may exceed `all`.
  CaseQueue(const Cases& cases, const std::vector<Share>& shares,
            const std::vector<std::size_t>& waiting, Share all);

  /// Waits until a case may start; nothing once none is left. Throws an Error if the cases wait
  /// for each other.
  std::optional<std::size_t> take();
  void finish(std::size_t index, bool has_failed);
  /// Lets no further case start.
  void close();

  /// The name of one of its `setups` that has failed; empty if none has.
  std::string failed_setup(const Case& one);

 private:
  bool may_start(std::size_t index) const;

  const Cases& cases_;
  const std::vector<Share>& shares_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<std::size_t> waiting_;
  std::set<std::string_view> unfinished_;
  std::set<std::string_view> failed_;
  std::set<std::string_view> locks_;
  Share free_;
  int running_ = 0;
  bool one_runs_alone_ = false;
};

}  // namespace felloe::actions
