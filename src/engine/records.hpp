// What is known of a run, while it goes on and afterwards.
#pragma once

#include <filesystem>

#include "base/units.hpp"
#include "base/value.hpp"

namespace felloe::engine {

enum class State { pending, running, succeeded, cached, failed, skipped, cancelled };

std::string_view state_name(State state);
/// Throws an Error for any other name.
State state_named(std::string_view name);
inline bool is_success(State state) { return state == State::succeeded || state == State::cached; }

struct JobRecord {
  std::string id;
  std::string step;
  Value axes;
  State state = State::pending;
  std::string reason;  ///< Why it did not succeed.
  std::string note;    ///< What a success has to say: "12 passed".
  int attempts = 0;
  std::string log;  ///< Relative to the project. A cached job's may be that of an earlier run.
  Duration time{};
  std::int64_t started_ms = 0;  ///< Since 1970, without its time in a queue; 0 if it never started.
  Strings hosts;                ///< The job's nodes; none on the driver's own machine.
  Strings gpus;                 ///< The GPUs lent to the job on its first node: "rocm:0".
  Value machine;  ///< What made its result, also a cached one; see worker/machine.hpp. May be null.
  std::string batch_id;
  std::string batch_token;          ///< Names one submission, and is recorded before that is made.
  std::optional<Strings> commands;  ///< In a dry run.

  bool has_ended() const { return state != State::pending && state != State::running; }
  /// As far as this record knows.
  bool is_submitted() const { return !has_ended() && !batch_token.empty(); }
  bool operator==(const JobRecord&) const = default;
};

/// The members that change as a job goes on, as they are stored.
Value progress_of(const JobRecord& job);
void apply_progress(JobRecord& job, const Value& progress);

/// The batch system of a run whose journal names none.
inline constexpr std::string_view default_batch_name = "Slurm";

struct RunRecord {
  std::filesystem::path project;
  std::string id;  ///< Empty for a dry run.
  std::vector<JobRecord> jobs;
  bool finished = false;
  std::int64_t started_ms = 0;
  Duration time{};
  std::string batch_name{default_batch_name};

  bool is_dry() const { return id.empty(); }
  bool ok() const;
  std::size_t count(State state) const;
  std::filesystem::path out_of(const JobRecord& job) const;
  std::filesystem::path log_of(const JobRecord& job) const { return project / job.log; }
  /// What its action gave to `Context::set_details`; null if nothing.
  Value details_of(const JobRecord& job) const;
  /// Holds its journal, logs and reports.
  std::filesystem::path folder() const;
};

}  // namespace felloe::engine
