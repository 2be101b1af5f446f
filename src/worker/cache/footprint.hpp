// What a job used of the machine beside what its key names, and whether all of that still holds.
//
// A footprint is a table from names to states. It is stored with the job's outputs, and a hit needs
// both the key and the footprint. So that it means the same to another checkout or user, a name is
//
//     src/x.h, ../x.h   a path from the project's folder,
//     $HOME/.gitconfig  a path from the folder that a variable names,
//     /usr/include/x.h  any other path, or
//     $(program 1 cc)   a question to the machine: here, which cc comes first on PATH.
#pragma once

#include <mutex>
#include <unordered_map>

#include "actions/action.hpp"

namespace felloe::worker {

class JobContext;

struct Footprint {
  Value states;
  std::string changed;  ///< Names a file that changed while the job ran, if there is one.
};

/// For a job that has just succeeded, and had started at `started_ns`.
Footprint take_footprint(const JobContext& context, const actions::ActionResult& produced,
                         std::int64_t started_ns);

/// False if the job has changed a file that it had read, so that no later run can find the same.
bool can_hold_again(const Value& states);

/// What is no longer as the `states` of a footprint say, one plain sentence each.
Strings footprint_changes(const JobContext& context, const Value& states);

/// The states outside the project that were found a moment ago, since many jobs use the same files.
/// Safe from several threads.
class RecentStates {
 public:
  std::string get(const std::string& name, const std::function<std::string()>& find);
  /// For when a job may have changed the machine.
  void forget();

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, std::string> states_;
  Clock::time_point since_;
};

}  // namespace felloe::worker
