// The ranks of a case, seen from inside.
//
// A launcher's exit status says little. It is 0 when an MPI library that does not understand the
// launcher runs as so many programs of one rank each, and when a script of the user's starts too
// few ranks or drops their statuses. So each rank is a small script (launch_rank.sh) that takes its
// GPUs, runs the command, and leaves a record, and the case is judged by the records.
#pragma once

#include "base/process/process.hpp"
#include "gpu/code.hpp"

namespace felloe::actions {

/// In a command, it is replaced by a name that no other rank has.
inline constexpr std::string_view rank_name_token = "FELLOE_NAME_OF_THIS_RANK";

struct RankPlan {
  int count = 1;
  std::string index_variable;  ///< Empty for those of the well-known launchers.
  std::optional<gpu::Vendor> vendor;
  int gpus_each = 0;  ///< With none, the ranks see what the launcher gives them.
};

struct Rank {
  std::string name;
  std::optional<std::int64_t> number;
  std::string host;
  std::string machine;  ///< The kernel's name for it.
  Strings gpus;
  std::optional<int> status;  ///< As a shell gives it; nothing if the rank was killed.
  std::int64_t ended_us = 0;  ///< 0 before bash 5.
  bool was_ended = false;     ///< From outside, as a launcher does when another rank has left.
  std::string refusal;        ///< Why it did not start the command.
  bool has_pmi = false;       ///< The launcher offered it this protocol.
  bool has_pmix = false;
};

/// Writes the script that runs `command` as one rank, and returns its path.
fs::path write_rank_script(const fs::path& folder, const RankPlan& plan, const Command& command);

/// The records in that folder, in the order of their numbers.
std::vector<Rank> read_ranks(const fs::path& folder);

/// On MPI_Abort, MPICH has every rank killed at once, and only its `output` says which one asked
/// for that. This gives that rank the status that it asked for, and returns whether there was one.
bool take_abort(std::vector<Rank>& ranks, std::string_view output);

/// What was wrong with the launch itself, to follow the case's name; empty if nothing was.
std::string launch_fault(const fs::path& folder, const RankPlan& plan,
                         const std::vector<Rank>& ranks, const ExitStatus& launcher);

/// The rank that made the case fail, rather than one that followed it; null if none did.
const Rank* culprit_among(const std::vector<Rank>& ranks);
/// How such a rank ended.
ExitStatus status_of(const Rank& culprit);

}  // namespace felloe::actions
