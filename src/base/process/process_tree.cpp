#include "base/process/process_tree.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <set>
#include <thread>

#include "base/file.hpp"
#include "base/hash.hpp"
#include "base/process/lease.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace felloe {
namespace {

using namespace std::chrono_literals;

struct ProcessInfo {
  ProcessId id;
  pid_t parent = 0;
  pid_t session = 0;
};

/// Empty if the process has gone, or is another user's.
std::string read_proc(pid_t pid, std::string_view name) {
  const Descriptor file(
      ::open(fmt::format("/proc/{}/{}", pid, name).c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::string buffer(1024, '\0');
  for (ssize_t count = 0; (count = ::read(file.get(), buffer.data(), buffer.size())) > 0;) {
    text.append(buffer, 0, count);
  }
  return text;
}

std::optional<ProcessInfo> inspect(pid_t pid) {
  // The name in parentheses may hold anything, so the fields are counted from its end.
  const std::string stat = read_proc(pid, "stat");
  const Strings fields = split(std::string_view(stat).substr(stat.rfind(')') + 1), ' ');
  if (fields.size() < 20 || fields[0] == "Z" || fields[0] == "X") return std::nullopt;
  const auto number = [&](std::size_t at) { return parse_int(fields[at]).value_or(0); };
  return ProcessInfo{.id = {pid, number(19)},
                     .parent = static_cast<pid_t>(number(1)),
                     .session = static_cast<pid_t>(number(3))};
}

bool carries(pid_t pid, std::string_view tag) {
  if (tag.empty()) return false;
  const std::string wanted = fmt::format("{}{}={}", '\0', process_tag_variable, tag);
  return contains('\0' + read_proc(pid, "environ"), wanted);
}

/// The live members of the trees. `known` keeps those whose parent has died since the last look.
std::vector<ProcessId> members(const std::vector<pid_t>& leaders, std::string_view tag,
                               const std::vector<ProcessId>& known) {
  std::vector<ProcessId> found;
  std::multimap<pid_t, ProcessId> others_by_parent;
  for (const std::string& name : list_folder("/proc")) {
    const auto pid = static_cast<pid_t>(parse_int(name).value_or(0));
    const auto info = pid > 1 && pid != ::getpid() ? inspect(pid) : std::nullopt;
    if (!info) continue;
    if (contains(leaders, info->session) || contains(known, info->id) || carries(pid, tag)) {
      found.push_back(info->id);
    } else {
      others_by_parent.emplace(info->parent, info->id);
    }
  }
  for (std::size_t next = 0; next < found.size(); ++next) {
    const auto [first, last] = others_by_parent.equal_range(found[next].pid);
    for (auto child = first; child != last; ++child) found.push_back(child->second);
  }
  return found;
}

/// This runs after every command, so it reads no file of another session's process.
std::vector<ProcessInfo> session_of(pid_t leader) {
  std::vector<ProcessInfo> found;
  for (const std::string& name : list_folder("/proc")) {
    const auto pid = static_cast<pid_t>(parse_int(name).value_or(leader));
    const auto info = pid != leader && ::getsid(pid) == leader ? inspect(pid) : std::nullopt;
    if (info) found.push_back(*info);
  }
  return found;
}

/// Empty if the process has no file under `folder` open for writing.
std::string file_being_written(pid_t pid, const fs::path& folder) {
  std::error_code gone;
  const fs::path real = fs::weakly_canonical(folder, gone);
  for (fs::directory_iterator at(fmt::format("/proc/{}/fd", pid), gone), end; at != end;
       at.increment(gone)) {
    const fs::path file = fs::read_symlink(at->path(), gone);
    // The link's own mode tells how the file was opened.
    const bool writes = (link_status(at->path()).value_or(FileStatus()).permissions & S_IWUSR) != 0;
    if (writes && is_within(file.native(), real.native())) return file;
  }
  return {};
}

bool reads_a_pipe(pid_t pid) {
  std::error_code gone;
  return fs::read_symlink(fmt::format("/proc/{}/fd/0", pid), gone).native().starts_with("pipe:");
}

/// The writers among `left`, and the shells above them, which may have more to start.
std::set<pid_t> writers_among(const std::vector<ProcessInfo>& left, const std::string& outputs) {
  std::set<pid_t> writers;
  for (const ProcessInfo& process : left) {
    const pid_t pid = process.id.pid;
    if (reads_a_pipe(pid)) writers.insert(pid);
    if (file_being_written(pid, outputs).empty()) continue;
    for (auto at = std::ranges::find(left, process.id, &ProcessInfo::id); at != left.end();
         at = std::ranges::find(left, at->parent, [](const auto& one) { return one.id.pid; })) {
      writers.insert(at->id.pid);
    }
  }
  return writers;
}

}  // namespace

void end_session(pid_t leader) {
  ::kill(-leader, SIGKILL);  // Until it is reaped, the leader keeps its group's id from reuse.
  // `timeout` and shells with job control make groups of their own.
  for (const ProcessInfo& process : session_of(leader)) {
    if (const pid_t group = ::getpgid(process.id.pid); group > 1) ::kill(-group, SIGKILL);
  }
}

std::string drain_session(pid_t leader, const std::string& outputs,
                          const std::function<bool()>& pause) {
  std::set<pid_t> spared;
  std::vector<ProcessInfo> left = session_of(leader);
  if (left.empty()) return {};
  // What was started last may not have opened its files yet.
  for (bool has_time = pause(); has_time && !left.empty(); has_time = pause()) {
    left = session_of(leader);
    spared.merge(writers_among(left, outputs));
    for (const ProcessInfo& process : left) {
      if (spared.contains(process.parent)) spared.insert(process.id.pid);
      if (!spared.contains(process.id.pid)) ::kill(process.id.pid, SIGKILL);
    }
  }
  std::string unfinished;
  for (const ProcessInfo& process : left) {
    if (unfinished.empty()) unfinished = file_being_written(process.id.pid, outputs);
  }
  end_session(leader);
  return unfinished;
}

std::optional<ProcessId> identify_process(pid_t pid) {
  const auto info = inspect(pid);
  return info ? std::optional(info->id) : std::nullopt;
}

std::string tag_of(const ProcessId& felloe) {
  return fmt::format("{:.16}",
                     sha256(fmt::format("{} {} {}", pid_space(), felloe.pid, felloe.started)));
}

std::string own_tag() {
  return tag_of(identify_process(::getpid()).value_or(ProcessId{::getpid()}));
}

bool is_an_argument(std::string_view text) {
  return std::ranges::any_of(list_folder("/proc"), [&](const std::string& name) {
    const auto pid = parse_int(name);
    return pid &&
           contains(read_proc(static_cast<pid_t>(*pid), "cmdline"), std::string(text) + '\0');
  });
}

std::size_t end_process_trees(const std::vector<pid_t>& leaders, std::string_view tag) {
  constexpr Duration grace = 2s;
  constexpr Duration patience = 10s;  // A process stuck in a driver cannot be killed at all.
  std::vector<ProcessId> alive = members(leaders, tag, {});
  const std::size_t count = alive.size();
  for (const ProcessId& process : alive) {
    ::kill(process.pid, SIGTERM);
    ::kill(process.pid, SIGCONT);
  }
  const auto start = Clock::now();
  while (!alive.empty() && elapsed_since(start) < patience) {
    std::this_thread::sleep_for(10ms);
    alive = members(leaders, tag, alive);
    if (elapsed_since(start) < grace) continue;
    for (const ProcessId& process : alive) ::kill(process.pid, SIGKILL);
  }
  return count;
}

}  // namespace felloe
