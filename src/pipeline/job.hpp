#pragma once

#include "base/error.hpp"
#include "base/secrets/secret.hpp"
#include "base/units.hpp"
#include "base/value.hpp"

namespace felloe::pipeline {

struct Schema;

struct Need {
  std::string id;
  std::string step;
  bool named = false;  ///< A `steps.X` placeholder stands for the needed job.
};

/// All that the layers around an action have to know about one of its jobs.
struct ActionTraits {
  enum class Place {
    anywhere,
    beside_containers,  ///< The action drives the container engine itself.
    submitting_host,    ///< The action needs the network and the user's credentials.
  };

  std::optional<std::string> why_uncached;  ///< Unset if the job is cached.
  std::string default_export;
  Place place = Place::anywhere;
  bool builds = false;  ///< The job compiles a source folder, and can use spare processors.
  bool has_cases = false;
  /// The job also needs every job with cases that tests what it is given, named or not.
  bool awaits_tests = false;
  bool launches_ranks = false;  ///< The job can reach other nodes without a batch system.
  int ranks_per_node = 1;
  int ranks = 0;           ///< On all nodes together, if the step gives that.
  int gpus_for_ranks = 0;  ///< What the ranks of one case need on each node.
  int gpus_per_case = 0;   ///< What one case borrows while others run beside it.
  /// What only one job of a step may make, each as the error for a second job that makes it.
  std::vector<Diagnostic> claims;
  std::string python;                   ///< The interpreter that its keys name, if they do.
  bool includes_gpu_libraries = false;  ///< It needs their headers, as a torch extension does.
};

/// The GPUs that a job needs on each node. With `max` 0 the job has nothing to do with GPUs.
struct GpuDemand {
  std::string vendor;  ///< Any one vendor if empty.
  int min = 0;
  int max = 0;
};

struct Retry {
  int attempts = 1;
  std::vector<Duration> delays;

  /// The wait before the second attempt or a later one.
  Duration delay_before(int attempt) const;
};

/// How a job goes through a batch system.
struct BatchSpec {
  std::string system;  ///< The name of the system's key.
  int resubmits = 0;   ///< Further submissions after a failure of the cluster.
  std::optional<int> max_queued;
  std::optional<Duration> poll;
  std::optional<Duration> patience;
};

/// The keys that decide where and when a job runs, parsed once. None of them can hold a hole.
struct JobSpec {
  ActionTraits action;
  GpuDemand gpus;  ///< The key `gpus`, raised to what one test case needs.
  Retry retry;
  std::optional<BatchSpec> batch;
  bool in_container = false;
  bool always = false;
  int nodes = 1;
  std::optional<int> cpus;
  std::optional<std::uint64_t> memory;
  std::optional<Duration> timeout;
  Strings locks;
  Strings secrets;
  std::optional<std::string> export_folder;  ///< Relative to the project, or absolute.

  int ranks() const { return action.ranks > 0 ? action.ranks : nodes * action.ranks_per_node; }
};

/// Everything that a worker needs to know of one job, on whatever machine it runs.
struct Job {
  /// What the command wants of the job. Only a `usual` one may come from the cache.
  enum class Purpose {
    usual,
    resolve,    ///< For `felloe lock`: it only resolves its requirements.
    outline,    ///< The same, and it leaves in `out` what tells the requirements of its wheels.
    reproduce,  ///< It builds twice, with no cached compiler results, and must give the same bytes.
  };

  std::string id;  ///< `wheel[gpu=cuda13,python=3.12]`
  std::string step;
  Value axes = Value::table();
  std::string action;
  /// The step's keys, merged and typed, with holes for what is known only when the job runs.
  Value keys;
  std::vector<Need> needs;
  Value params = Value::table();  ///< Those that its keys name, for provenance.
  /// A digest of what was chosen from outside the file for this job and for those that it needs:
  /// params, variables, profiles, and the file's name. Empty if nothing was.
  std::string variant;
  Purpose purpose = Purpose::usual;
  /// What the lock file holds for it; null without one. `toolkits` has the packages of each set.
  Value pins;
  /// Where measurements are kept from run to run, as an absolute path. Empty for the project's own.
  std::string history;
  JobSpec spec;  ///< Follows from `keys`, and is not stored.

  /// The keys of the action.
  const Value& settings() const { return keys[action]; }
  bool cacheable() const { return !spec.action.why_uncached; }
  bool is_batch() const { return spec.batch.has_value(); }
};

JobSpec parse_job_spec(const Job& job, const Schema& schema);
/// `ActionTraits::why_uncached` for an action that cannot tell by itself which files it reads.
std::optional<std::string> without_inputs(const Job& job);

/// The versioned JSON form, which has markers in place of secrets. Those are added to `withheld`.
Value to_value(const Job& job, std::vector<Secret>* withheld = nullptr);
/// Puts back the secrets that are known. Throws an Error for a newer version.
Job job_from_value(const Value& value, const Schema& schema);

}  // namespace felloe::pipeline
