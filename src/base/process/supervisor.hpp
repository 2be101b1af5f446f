// Being told of chosen system calls of child processes, through seccomp's user notifications.
//
// Unlike a preloaded library this sees static programs, and unlike ptrace it leaves debuggers and
// sanitizers alone. It needs Linux 5.8 and no privilege. Its price is that a filter can never be
// taken off again: somebody has to answer for as long as one of the processes lives.
#pragma once

#include <array>
#include <thread>

#include "base/file.hpp"

namespace felloe {

/// A system call that waits for its supervisor.
struct SystemCall {
  static constexpr int foreign = -1;  ///< The number of any call of another architecture.

  pid_t thread = 0;
  int number = 0;
  std::array<std::uint64_t, 6> arguments{};
  bool follows_lost_call = false;  ///< A signal broke off an earlier call while that waited.
};

/// A call to be told of.
struct Trap {
  int number = 0;
  /// It goes by unseen if the argument at this place has one of these bits, or else this value.
  int argument = 0;
  std::uint32_t unless_bits = 0;
  std::optional<std::uint32_t> unless_equal;
};

class Supervisor : Immovable {
 public:
  /// Returns 0 to let the call go on, or the errno that it is to fail with. It must not throw.
  using Handler = std::function<int(const SystemCall&)>;

  /// Whether the kernel, and the sandbox that felloe may be in, allow it.
  static bool is_available();
  /// Whether children lose the use of setuid programs, as they do without CAP_SYS_ADMIN.
  static bool forbids_privileges();

  /// `handler` is called on a thread of the supervisor's own.
  Supervisor(const std::vector<Trap>& traps, Handler handler);
  /// Processes that still live go on unseen.
  ~Supervisor();

  /// Puts the calling process, and all that it will start, under supervision. It makes only system
  /// calls, and so is safe between vfork and exec. False on a failure, with errno set.
  /// It closes what execve would close of the supervisors' descriptors and others, but for `kept`.
  bool enter(int kept) const;

 private:
  struct Listener;

  void serve();
  void answer(Listener& listener);

  std::vector<std::uint64_t> filter_;
  Handler handler_;
  Descriptor inbox_;  ///< Each child sends its listener here, through `outbox_`.
  Descriptor outbox_;
  std::thread thread_;
};

}  // namespace felloe
