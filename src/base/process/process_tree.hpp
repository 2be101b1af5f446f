// Finding and ending everything that a command started, through /proc.
//
// A command leads its own session, but its descendants may leave that (setsid), be orphaned (a
// double fork) or clear their environment. So a process belongs to a tree if it is in the leader's
// session, carries the tree's tag in its environment, or descends from one that does either.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace felloe {

/// The variable that holds a tree's tag.
inline constexpr std::string_view process_tag_variable = "FELLOE_PROCESS_TAG";

/// Names one process for as long as the machine is up, even when its pid is used again.
struct ProcessId {
  pid_t pid = 0;
  std::int64_t started = 0;  ///< In clock ticks since boot.

  bool operator==(const ProcessId&) const = default;
};

/// Nothing if the process has ended.
std::optional<ProcessId> identify_process(pid_t pid);

/// How the tags begin of all the jobs' commands that this felloe starts. Whoever knows the process
/// can thus end them after its death.
std::string tag_of(const ProcessId& felloe);
/// That of this process.
std::string own_tag();

/// Whether a live process has an argument that ends in `text`.
bool is_an_argument(std::string_view text);

/// Sends SIGTERM to the trees of the sessions `leaders` and of all tags that begin with `tag`,
/// then SIGKILL to what is left after two seconds. Returns how many processes there were.
std::size_t end_process_trees(const std::vector<pid_t>& leaders, std::string_view tag);

/// Kills what is left in the session of a `leader` that has ended, but has not been reaped.
void end_session(pid_t leader);

/// Ends that session too, but first waits for what may still be writing the command's results: a
/// process that has a file under `outputs` open for writing, or that reads a pipe, as the one in
/// `tee >(gzip > x.gz)` does. `pause` takes a moment, and says whether to wait on. Returns a file
/// that was still open for writing in the end; empty if there was none.
std::string drain_session(pid_t leader, const std::string& outputs,
                          const std::function<bool()>& pause);

}  // namespace felloe
