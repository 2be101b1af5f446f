#include "engine/cluster/job_guard.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "base/error.hpp"
#include "base/process/process_tree.hpp"
#include "base/process/stop.hpp"

namespace felloe::engine {
namespace {

/// The rest of the time that a successor waits is for the job's processes to end.
constexpr Duration time_to_react = JobLease::time_to_leave / 2;

void guard(const JobLease& lease, pid_t felloe, const std::string& tag) {
  const Uninterruptible shield;
  ::prctl(PR_SET_NAME, "felloe-guard");
  for (Deadline deadline; ::getppid() == felloe; pause_for(Duration(500))) {
    if (!deadline && lease.is_lost()) deadline = deadline_after(time_to_react);
    if (has_passed(deadline)) {
      ::kill(felloe, SIGKILL);
      break;
    }
  }
  end_process_trees({}, tag);
  lease.give_back();
}

pid_t start_guard(const JobLease& lease) {
  const pid_t felloe = ::getpid();
  const std::string tag = own_tag();
  // The guard keeps this mask, since the signals for the job reach it too.
  sigset_t all;
  sigset_t usual;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, &usual);
  const pid_t pid = ::fork();
  if (pid == 0) {
    try {
      guard(lease, felloe, tag);
    } catch (...) {
      ::_exit(1);  // The stack above is felloe's to unwind.
    }
    ::_exit(0);
  }
  ::pthread_sigmask(SIG_SETMASK, &usual, nullptr);
  if (pid < 0) throw os_error(errno, "start the job's guard");
  return pid;
}

}  // namespace

JobGuard::JobGuard(const JobLease& lease) : pid_(start_guard(lease)) {}

JobGuard::~JobGuard() {
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

}  // namespace felloe::engine
