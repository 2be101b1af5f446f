// One job, start to end: fill its holes, compute its key, then restore it or run it.
#pragma once

#include "worker/job_context.hpp"

namespace felloe::worker {

struct Outcome {
  Result result;
  bool cached = false;
  int attempts = 0;
  std::optional<Error> error;  ///< Why it failed; the log ends with the same.
};

/// Throws nothing but Interrupted. The caller holds the project's lease, or on a node the job's.
Outcome run_job(Workspace& workspace, const pipeline::Job& job, const JobSlot& slot);

/// Takes a job that runs elsewhere from the cache; nothing if the cache lacks it.
std::optional<Outcome> take_cached(Workspace& workspace, const pipeline::Job& job,
                                   const JobSlot& slot);

/// Installs here what a job that runs on a node would lack: its toolkits and its Python.
void install_toolkits(Workspace& workspace, const pipeline::Job& job, const JobSlot& slot);

/// Empties the outputs of a job that was not run, so that an `always` job cannot take an earlier
/// run's for this one's.
void record_skipped(const fs::path& project, std::string_view job, const std::string& log);

}  // namespace felloe::worker
