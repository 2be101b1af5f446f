#pragma once

#include "base/process/process.hpp"
#include "base/process/process_tree.hpp"

namespace felloe::exec {

/// Runs jobs' commands on this machine. It keeps a ledger of them on disk, from which the next run
/// can end whatever outlived a felloe that was killed.
class Host : Immovable {
 public:
  /// Without a ledger, for commands that only look.
  Host() = default;
  /// Ends the processes in an old ledger at this path, and starts a new one. The caller must hold
  /// the lease on its folder.
  explicit Host(const fs::path& ledger);
  ~Host();

  std::size_t leftovers_ended() const { return leftovers_ended_; }

  /// Safe from several threads.
  ExitStatus run(const Command& command, ProcessOptions options) const;
  /// Ends the daemons that commands with this `ProcessOptions::tag` have left behind.
  void end_all(const std::string& tag) const;

 private:
  std::string tag_ = own_tag();
  std::optional<File> ledger_;
  std::size_t leftovers_ended_ = 0;
};

}  // namespace felloe::exec
