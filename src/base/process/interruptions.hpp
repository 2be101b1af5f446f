#pragma once

#include <map>

#include "base/process/supervisor.hpp"
#include "base/units.hpp"

namespace felloe {

/// A signal breaks off a call that waits for the supervisor. Mostly the kernel then restarts it.
/// But if the signal's handler lacks SA_RESTART, `stat` fails as it otherwise never does. The
/// kernel tells only that a call was lost, so this keeps track of the signals that may have been at
/// work.
class Interruptions {
 public:
  static std::vector<Trap> traps();

  /// Takes every call. True if one before it may have failed.
  bool has_failed_before(const SystemCall& call);

 private:
  void note_timer(const SystemCall& call);
  bool has_alarm_rung() const;

  bool is_signalled_ = false;
  std::map<pid_t, Clock::time_point> alarms_;  ///< When each thread's is due.
  Clock::time_point last_call_;                ///< Kept only while there are alarms.
};

}  // namespace felloe
