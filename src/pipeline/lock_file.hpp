// The lock file: for each job, the exact packages of its toolkits and its Python environment.
#pragma once

#include "pipeline/plan.hpp"

namespace felloe::pipeline {

/// docs/reference/lock.md describes the members of its entries.
struct Lock {
  std::map<std::string, Value> toolkits;  ///< Lists of packages, by the name of their set.
  std::map<std::string, Value> jobs;      ///< By id.

  /// A job's entry, with the packages of its toolkits in place of their names.
  Value pins_of(const Value& entry) const;
  /// As TOML, with a line for each package.
  std::string text() const;
};

/// `felloe.lock` for `felloe.toml`, and so on.
fs::path lock_path(const Plan& plan);
/// Nothing if there is no such file. Throws a usage Error if it is malformed or too new.
std::optional<Lock> read_lock(const fs::path& path);

/// As `ActionType::environment`, for any job.
Value environment_of(const Job& job, const Schema& schema);
/// The keys that decide what the job installs, as the lock records them. Null if there is nothing
/// to lock.
Value requests_of(const Job& job, const Schema& schema, const fs::path& project);

/// Gives each job its pins. A job that the lock does not fit can no longer be selected.
void apply_lock(Plan& plan, const Lock& lock, const Schema& schema);

/// The fix for a lock that no longer fits.
inline constexpr const char* lock_again = "run `felloe lock`, and commit the result";

}  // namespace felloe::pipeline
