// What planning has to know of an action, and of a batch system. Higher layers define them.
#pragma once

#include <span>

#include "pipeline/job.hpp"
#include "pipeline/keys.hpp"

namespace felloe::pipeline {

struct ActionType {
  Key key;          ///< The action's name, and the table or script that a step gives it.
  Strings outputs;  ///< Further placeholders under steps.NAME, filled from the result's facts.
  /// The placeholders that the action fills itself, each with the one key that may hold it.
  std::vector<std::pair<std::string, std::string>> placeholders;
  /// Must not throw, since jobs that cannot be selected have incomplete keys.
  ActionTraits (*traits)(const Job& job) = nullptr;
  /// Throws an Error for keys that are missing or contradict each other.
  void (*check)(const Job& job) = [](const Job&) {};
  /// Throws an Error for one value, which is then shown where it stands. `path` reads `wheel.plat`.
  void (*check_value)(const std::string& path, const Value& value) = [](const std::string&,
                                                                        const Value&) {};
  /// For an action with cases: makes its history forget which of them have passed.
  void (*forget_passes)(const std::filesystem::path& history) = nullptr;
  /// The table of its keys that decide the job's Python environment; null if it makes none.
  Value (*environment)(const Job& job) = [](const Job&) { return Value(); };
  /// Sees all jobs of one step together, whichever will be selected, and may add to their keys.
  void (*tell_apart)(std::span<Job> jobs) = [](std::span<Job>) {};
};

struct BatchType {
  /// The table that sends a job to the system. It may offer the keys that `BatchSpec` is read from.
  Key key;
  /// Throws an Error for keys that the system could not follow.
  void (*check)(const Job& job) = [](const Job&) {};
};

}  // namespace felloe::pipeline
