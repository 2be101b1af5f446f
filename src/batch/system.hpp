// A batch system, such as Slurm. Each has a folder here, with a function `NAME::system()` that
// returns it; the build finds the folders. Nothing outside that folder runs the system's commands
// or reads its states.
#pragma once

#include "base/file.hpp"
#include "gpu/detect/devices.hpp"
#include "pipeline/action_type.hpp"

namespace felloe::batch {

/// What a job has to wait for. Jobs are given by their ids.
struct Dependencies {
  Strings to_succeed;
  Strings to_end;
  std::string lock;  ///< If set, all jobs that were submitted earlier with the same one.
};

/// One user's jobs on one cluster.
struct Queue {
  std::string user;     ///< The caller if empty.
  std::string cluster;  ///< This machine's if empty.

  auto operator<=>(const Queue&) const = default;
};

/// Where a submission goes.
struct Destination {
  std::string user;
  Strings clusters{""};     ///< The system picks one. An empty name is this machine's.
  bool has_choice = false;  ///< It may run under any of several sets of limits.
};

struct Request {
  const pipeline::Job& job;
  std::string token;  ///< Names this submission. Unlike an id, a token is never used again.
  fs::path script;    ///< Named TOKEN.sh.
  fs::path output;
  fs::path cwd;
  Dependencies after;
  bool detached = false;  ///< No felloe stays to submit the job again, so the system has to.
  /// A small job of felloe's own, which runs where `job` may and takes none of its resources.
  bool is_helper = false;
};

struct Submission {
  std::string id;       ///< Empty unless the job is known to have been accepted.
  std::string cluster;  ///< Where it went, if the system says so.
  Diagnostic refusal;
  bool is_uncertain = false;  ///< The system did not answer, and may have the job all the same.
  bool is_full = false;       ///< It will take the job once others have left the queue.
};

struct Status {
  enum class Phase {
    forgotten,
    queued,
    running,
    elsewhere,  ///< Another cluster has taken it, and this one will not tell when it ends.
    leaving,
    ended,
  };

  std::string id;
  std::string token;
  Phase phase = Phase::forgotten;
  std::string state;                       ///< The system's own word for the phase.
  std::string reason;                      ///< What a queued job waits for.
  std::optional<Diagnostic> never_starts;  ///< Set if that reason stays until someone steps in.
  bool is_over_limit = false;              ///< The reason holds for one set of limits only.
  bool awaits_others = false;              ///< The reason is one of its Dependencies.
  bool script_failed = false;
  fs::path script;      ///< As it was submitted; empty if that is not known.
  std::string cluster;  ///< That of the Queue in which it was found.

  bool is_alive() const { return phase != Phase::forgotten && phase != Phase::ended; }
};

/// How a job ended that did not end by itself.
struct Failure {
  Diagnostic why;
  bool was_cancelled = false;
  bool blames_cluster = false;  ///< The job did nothing wrong, and may be submitted again.
};

/// What a batch system has given to the job that this process runs in.
struct Allocation {
  std::string id;  ///< Empty outside a job.
  Strings hosts;
  std::string partition;
  int nodes = 1;
  int cpus = 1;
  int restarts = 0;
};

/// What a cache key says of where a job runs. The driver knows only what is asked for.
struct Hardware {
  std::string gpus;
  Environment variables;
};

/// Safe from several threads.
class BatchSystem {
 public:
  virtual ~BatchSystem() = default;

  /// "Slurm", for messages.
  virtual std::string_view name() const = 0;
  virtual const pipeline::BatchType& type() const = 0;

  /// What `submit` would run, for --dry-run.
  virtual Strings command(const Request& request) const = 0;
  /// Throws an Error if the job could not be followed there.
  virtual Destination destination(const pipeline::Job& job) const = 0;
  /// Variables for the job's script to set.
  virtual Environment variables(const Request& request) const = 0;
  virtual Submission submit(const Request& request, Environment env) = 0;
  /// Every job in it that the system remembers. Throws an Error if it does not answer.
  virtual std::vector<Status> queue(const Queue& queue) = 0;
  /// What the accounting has on jobs that `queue` has forgotten; nothing where there is none.
  virtual std::vector<Status> history(const std::string& cluster, const Strings& ids) = 0;
  /// Throws an Error if the system does not answer.
  virtual void cancel(const std::string& cluster, Strings ids) = 0;
  /// Nothing unless the job's status or its captured output tells that the system ended it.
  virtual std::optional<Failure> failure(const Status& status, std::string_view output) const = 0;

  virtual Allocation allocation(const Environment& env) const = 0;
  /// On a node: the GPUs that the job was given. `declared` are those of --gpus.
  virtual gpu::Devices devices(const pipeline::GpuDemand& demand,
                               const Strings& declared) const = 0;
  virtual Hardware hardware(const pipeline::Job& job) const = 0;
};

const std::vector<BatchSystem*>& all_systems();
std::vector<const pipeline::BatchType*> batch_types();
/// "<problem> on Slurm", with the fix of choosing a profile that uses a batch system.
Error needs_batch_system(std::string_view problem);

}  // namespace felloe::batch
