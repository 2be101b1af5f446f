#pragma once

#include <atomic>

#include "engine/exporter.hpp"
#include "engine/gpu_leases.hpp"
#include "engine/records.hpp"
#include "engine/run_request.hpp"
#include "worker/worker.hpp"

namespace felloe::engine {

/// Runs jobs on this machine, and exports their outputs. Safe from several threads.
class LocalExecutor : Immovable {
 public:
  enum class Place {
    driver,  ///< Holds the project's lease, and first clears what earlier drivers have left.
    node,
  };

  LocalExecutor(const RunRequest& request, Place place);
  ~LocalExecutor() { workspace_.digests.save(); }

  /// "1 process and 2 containers" that were left by a run that was killed; or empty.
  std::string leftovers_ended() const;

  /// Runs or restores a job, and exports it. Where another run has the GPUs of `slot`, the job gets
  /// others or waits, and `on_lent` hears which they are. Throws nothing but Interrupted.
  worker::Outcome run_job(std::size_t task, worker::JobSlot slot,
                          const std::function<void(const gpu::Devices&)>& on_lent = {});
  /// For a job that runs elsewhere: nothing unless it is known here to be cached.
  std::optional<worker::Outcome> take_cached(std::size_t task, worker::JobSlot slot);
  worker::Workspace& workspace() { return workspace_; }

  /// Empties the outputs of the skipped jobs among `needs`, once each, before an `always` job runs.
  void clear_skipped(const std::vector<JobRecord>& needs);
  /// Learns what a job has exported from another machine.
  void note_export(std::size_t task) { exporter_.adopt(request_.job(task)); }
  /// Sets aside the old exports of a job that has failed, and of those that it keeps from running.
  /// `run_job` does so itself. `log` is the job's.
  std::vector<Diagnostic> withdraw_exports(std::size_t task, const std::string& log);

 private:
  worker::Outcome run_on_gpus(std::size_t task, worker::JobSlot& slot,
                              const std::function<void(const gpu::Devices&)>& on_lent);
  std::vector<const pipeline::Job*> exports_lost_with(std::size_t task);
  gpu::Devices devices_of(gpu::Vendor vendor);
  /// Calls `work` with what is known of all exports, while no other machine exports.
  void with_exporter(const fs::path& run_folder, const std::function<void(Exporter&)>& work);
  void export_outputs(std::size_t task, const worker::JobSlot& slot, worker::Outcome& outcome);

  const RunRequest& request_;
  const Place place_;
  const exec::Host host_;
  const std::size_t containers_ended_;
  Exporter exporter_;
  worker::Workspace workspace_;
  std::mutex turn_mutex_;  ///< Spares this machine's threads the polling for the exports' lease.
  std::mutex begun_mutex_;
  std::set<std::size_t> begun_;  ///< The tasks with an export that have been given to `run_job`.
  std::atomic<bool> is_interrupted_ = false;
  std::mutex devices_mutex_;
  std::optional<gpu::Devices> devices_;  ///< The machine's; looked up when another run has some.
  std::mutex cleared_mutex_;
  std::set<std::string> cleared_;
};

/// Sets the state, reason, note, log and attempts.
void take_outcome(JobRecord& record, const worker::Outcome& outcome);

}  // namespace felloe::engine
