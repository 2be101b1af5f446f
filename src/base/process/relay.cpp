#include "base/process/relay.hpp"

#include <sys/wait.h>

#include <atomic>
#include <csignal>

#include "base/file.hpp"
#include "base/text.hpp"
#include "base/ticker.hpp"

namespace felloe {
namespace {

std::atomic<unsigned> received{0};  ///< A bit for each signal.
std::atomic<bool> has_relayed{false};

void send_to_children(int number) {
  has_relayed = true;
  for (const std::string& name : list_folder("/proc")) {
    const auto pid = static_cast<pid_t>(parse_int(name).value_or(0));
    siginfo_t unused{};
    const bool is_child =
        pid > 0 && ::waitid(P_PID, pid, &unused, WEXITED | WNOHANG | WNOWAIT) == 0;
    if (is_child) ::kill(pid, number);
  }
}

}  // namespace

std::jthread relay_user_signals() {
  struct sigaction action{};
  action.sa_handler = [](int number) { received |= 1U << number; };
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGUSR1, SIGUSR2}) ::sigaction(number, &action, nullptr);
  return start_ticker(Duration(100), [] {
    const unsigned due = received.exchange(0);
    for (const int number : {SIGUSR1, SIGUSR2}) {
      if ((due & (1U << number)) != 0) send_to_children(number);
    }
  });
}

bool has_relayed_a_signal() { return has_relayed; }

}  // namespace felloe
