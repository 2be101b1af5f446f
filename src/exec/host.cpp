#include "exec/host.hpp"

#include <unistd.h>

#include "base/process/lease.hpp"

namespace felloe::exec {
namespace {

// The ledger's lines: the format, the pid space, the tag, then "pid start-time" for each command.
constexpr std::string_view format = "felloe processes 1";
constexpr std::size_t tag_digits = 16;

std::size_t end_leftovers(const fs::path& ledger) {
  const std::string text = read_file_if_exists(ledger).value_or("");
  const auto all = lines(text);
  if (all.size() < 3 || all[0] != format || all[1] != pid_space() || all[2].size() != tag_digits) {
    return 0;
  }
  std::vector<pid_t> leaders;
  for (std::size_t at = 3; at < all.size(); ++at) {
    const auto fields = split_once(all[at], ' ');
    if (!fields) continue;
    const ProcessId noted{static_cast<pid_t>(parse_int(fields->first).value_or(0)),
                          parse_int(fields->second).value_or(0)};
    if (identify_process(noted.pid) == noted) leaders.push_back(noted.pid);
  }
  return end_process_trees(leaders, all[2]);
}

}  // namespace

Host::Host(const fs::path& ledger) : leftovers_ended_(end_leftovers(ledger)) {
  remove_tree(ledger);
  ledger_ = File::append_to(ledger);
  ledger_->write(fmt::format("{}\n{}\n{}\n", format, pid_space(), tag_));
}

Host::~Host() {
  if (ledger_) ::unlink(ledger_->name().c_str());
}

ExitStatus Host::run(const Command& command, ProcessOptions options) const {
  options.tag.insert(0, tag_);
  options.on_start = [&](pid_t pid) {
    const auto process = ledger_ ? identify_process(pid) : std::nullopt;
    if (process) ledger_->write(fmt::format("{} {}\n", process->pid, process->started));
  };
  return run_process(command, options);
}

void Host::end_all(const std::string& tag) const { end_process_trees({}, tag_ + tag); }

}  // namespace felloe::exec
