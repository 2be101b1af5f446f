#include "base/process_tree.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <set>
#include <thread>

#include "base/error.hpp"
#include "base/file.hpp"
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
    if (std::ranges::count(leaders, info->session) > 0 || std::ranges::count(known, info->id) > 0 ||
        carries(pid, tag)) {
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

}  // namespace

std::optional<ProcessId> identify_process(pid_t pid) {
  const auto info = inspect(pid);
  return info ? std::optional(info->id) : std::nullopt;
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
