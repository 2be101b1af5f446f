#include "base/process/interruptions.hpp"

#include <sys/syscall.h>

#include <csignal>
#include <ctime>

#include "base/process/process_tree.hpp"
#include "base/process/relay.hpp"
#include "base/process/tracee.hpp"

namespace felloe {
namespace {

using namespace std::chrono_literals;

/// dash's handler of SIGCHLD lacks SA_RESTART. Those that wait for a child use calls that are never
/// restarted, so they lose nothing by the flag. An interpreter does, since it runs a handler only
/// once the call has failed: then this is false.
bool restart_after_sigchld(const SystemCall& call) {
  if (call.arguments[0] != SIGCHLD || call.arguments[1] == 0) return true;
  const Tracee tracee(call.thread);
  std::array<std::uint64_t, 2> action{};
  auto& [handler, flags] = action;
  tracee.read(call.arguments[1], std::as_writable_bytes(std::span(action)));
  constexpr std::uint64_t ignore = 1;
  if (handler <= ignore || (flags & SA_RESTART) != 0) return true;
  if (starts_with_any(tracee.program_name(), {"perl", "python", "ruby"})) return false;
  flags |= SA_RESTART;
  tracee.write(call.arguments[1], std::as_writable_bytes(std::span(action)));
  return true;
}

/// Whether the call sends a signal that programs handle in the course of their work.
bool sends_working_signal(const SystemCall& call) {
  if (call.number != SYS_kill && call.number != SYS_tgkill) return false;
  const std::uint64_t signal = call.arguments.at(call.number == SYS_kill ? 1 : 2);
  // Rust's jobserver wakes a thread of its own that only reads a pipe.
  const bool is_jobservers =
      call.number == SYS_tgkill && signal == SIGUSR1 &&
      is_one_of(Tracee(call.thread).program_name(), {"cargo", "rustc", "sccache"});
  return !is_jobservers && (signal == SIGUSR1 || signal == SIGUSR2 || signal == SIGALRM);
}

struct Timer {
  bool repeats = false;
  std::chrono::nanoseconds delay{};  ///< Zero if the timer is being stopped.
};

std::optional<Timer> timer_set_by(const SystemCall& call) {
#ifdef SYS_alarm
  if (call.number == SYS_alarm) {
    return Timer{.delay = std::chrono::seconds(static_cast<std::uint32_t>(call.arguments[0]))};
  }
#endif
  const bool is_posix = call.number == SYS_timer_settime;
  if (!is_posix && call.number != SYS_setitimer) return std::nullopt;
  // An itimerval has the same shape, with microseconds.
  itimerspec times{};
  Tracee(call.thread)
      .read(call.arguments.at(is_posix ? 2 : 1), std::as_writable_bytes(std::span(&times, 1)));
  constexpr std::time_t as_good_as_never = 1'000'000'000;
  return Timer{times.it_interval.tv_sec != 0 || times.it_interval.tv_nsec != 0,
               std::chrono::seconds(std::min(times.it_value.tv_sec, as_good_as_never)) +
                   times.it_value.tv_nsec * (is_posix ? 1ns : 1000ns)};
}

}  // namespace

std::vector<Trap> Interruptions::traps() {
  constexpr std::uint32_t working_signal_bits = SIGUSR1 | SIGUSR2 | SIGALRM;
  return {{SYS_rt_sigaction, 0, ~std::uint32_t{SIGCHLD}},
          {SYS_kill, 1, ~working_signal_bits},
          {SYS_tgkill, 2, ~working_signal_bits},
#ifdef SYS_alarm
          {SYS_alarm},
#endif
          {SYS_setitimer},
          {SYS_timer_settime}};
}

bool Interruptions::has_failed_before(const SystemCall& call) {
  const bool has_failed =
      call.follows_lost_call && (is_signalled_ || has_relayed_a_signal() || has_alarm_rung());
  is_signalled_ |= (call.number == SYS_rt_sigaction && !restart_after_sigchld(call)) ||
                   sends_working_signal(call);
  note_timer(call);
  if (!alarms_.empty()) last_call_ = Clock::now();
  return has_failed;
}

void Interruptions::note_timer(const SystemCall& call) {
  const auto timer = timer_set_by(call);
  if (!timer) return;
  is_signalled_ |= timer->repeats;
  alarms_.erase(call.thread);
  if (timer->delay > 0ns) alarms_[call.thread] = Clock::now() + timer->delay;
}

/// Most alarms only guard against a hang, and are stopped or outlive their process.
bool Interruptions::has_alarm_rung() const {
  constexpr auto time_to_set_it = 1s;
  return std::ranges::any_of(alarms_, [&, now = Clock::now()](const auto& alarm) {
    const auto& [thread, due] = alarm;
    return due <= now && last_call_ <= due + time_to_set_it && identify_process(thread);
  });
}

}  // namespace felloe
