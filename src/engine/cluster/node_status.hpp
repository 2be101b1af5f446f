// What a job on a node writes of itself, in the run's `batch_folder`. The batch system is asked
// only whether a job is alive and what ended it: a success is known by this status alone.
#pragma once

#include "base/error.hpp"
#include "base/file.hpp"
#include "engine/records.hpp"

namespace felloe::engine {

struct NodeStatus {
  JobRecord job;
  std::vector<Diagnostic> errors;
  std::vector<Diagnostic> warnings;
  std::string output;  ///< The file that takes the script's errors; empty if it is not known.
  std::uint64_t output_from = 0;  ///< What comes before is from the job's earlier lives.
};

inline fs::path batch_folder(const RunRecord& run) { return run.folder() / "slurm"; }
/// A submission's script (".sh"), its destination (".queue"), its captured output (".out"), its
/// NodeStatus (".json"), or the verdict on it (".verdict").
inline fs::path batch_file(const RunRecord& run, const std::string& token,
                           std::string_view suffix) {
  return batch_folder(run) / (token + std::string(suffix));
}

/// What the script and the batch system have printed in the job's latest life.
std::string captured_output(const RunRecord& run, const NodeStatus& node);

/// Adds to the log of a job that has ended what only the batch system saw, unless the job wrote its
/// own end.
void complete_log(const RunRecord& run, const NodeStatus& node);

void write_node_status(const RunRecord& run, const NodeStatus& node);
/// Makes NFS forget which status files it has found missing.
inline void refresh_node_statuses(const RunRecord& run) { list_folder(batch_folder(run)); }
/// Nothing if that submission of `job` has not started.
std::optional<NodeStatus> read_node_status(const RunRecord& run, const JobRecord& job);

/// Says why felloe is about to cancel a submission, for whoever finds that it has ended.
void write_verdict(const RunRecord& run, const JobRecord& job, const std::vector<Diagnostic>& why);
std::optional<Diagnostic> read_verdict(const RunRecord& run, const JobRecord& job);

/// Tells the jobs that are still queued that the task `culprit` has stopped the run. A job writes
/// its status before it looks for this, so one that has none afterwards will not start.
void announce_stop(const RunRecord& run, std::size_t culprit);
std::optional<std::size_t> announced_stop(const RunRecord& run);

}  // namespace felloe::engine
