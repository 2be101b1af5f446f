#pragma once

#include <optional>
#include <vector>

#include "base/units.hpp"
#include "base/value.hpp"

namespace felloe::pipeline {

struct Need {
  std::string id;
  std::string step;
  bool named = false;  ///< A `steps.X` placeholder stands for it.

  bool operator==(const Need&) const = default;
};

/// Per node. With `max` 0 the job has nothing to do with GPUs.
struct GpuDemand {
  std::string vendor;  ///< Any one if empty.
  int min = 0;
  int max = 0;
};

/// Everything that a worker needs to know of one job, on whatever machine it runs.
struct Job {
  std::string id;  ///< `wheel[gpu=cuda13,python=3.12]`
  std::string step;
  Value axes = Value::table();
  std::string action;
  /// The step's keys, merged and typed, with holes for what is known only when the job runs.
  Value keys;
  std::vector<Need> needs;

  /// The keys of the action.
  const Value& settings() const { return keys[action]; }
  bool always() const { return keys["always"].boolean_or(false); }
  bool cacheable() const;
  int ranks_per_node() const {
    return static_cast<int>(keys["test"]["ranks-per-node"].integer_or(1));
  }
  int nodes() const { return static_cast<int>(keys["nodes"].integer_or(1)); }
  /// Its `gpus`, raised to what one of its test cases needs.
  GpuDemand gpus() const;
  bool on_slurm() const;
  bool in_container() const;
  std::optional<Duration> timeout() const;
  int attempts() const;
  /// For the second attempt and later ones.
  Duration delay_before(int attempt) const;
  /// Relative to the project, or absolute.
  std::optional<std::string> export_folder() const;

  bool operator==(const Job&) const = default;
};

/// The versioned JSON form. `job_from_value` throws an Error for another version.
Value to_value(const Job& job);
Job job_from_value(const Value& value);

}  // namespace felloe::pipeline
