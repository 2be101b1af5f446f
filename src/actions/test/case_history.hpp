#pragma once

#include <map>
#include <unordered_map>

#include "actions/action.hpp"
#include "actions/test/case_result.hpp"

namespace felloe::actions {

/// How long each of a job's cases took when it last ran, and how it ended when it last ran with the
/// job's present settings. The file is only an aid: without it, or if it is damaged, all cases run,
/// in the order given. It leaves out a case that has a secret in its name.
class CaseHistory {
 public:
  /// Without `--failed`, it begins as `unsettle` does.
  explicit CaseHistory(const Context& context);

  /// The cases that are not known to have ended well. All cases if none of the others passed, so
  /// that leaving cases out cannot turn a job in which no test runs green.
  Strings unsettled(const Strings& cases) const;
  std::map<std::string, OpenFailure> open_failures() const;
  /// Indices into `cases`. Those without a time come first, since any of them may be the longest.
  std::vector<std::size_t> longest_first(const Strings& cases) const;

  /// Forgets which cases ended well. These two write the file.
  void unsettle();
  void record(const std::vector<CaseResult>& results);
  /// Forgets all other cases.
  void keep_only(const Strings& cases);

  /// Like `unsettle`, under all settings.
  static void forget_passes(const fs::path& file);

 private:
  struct Outcome {
    std::string settings;
    Verdict verdict = Verdict::unfinished;
    OpenFailure failure;
  };
  struct Entry {
    Duration time = Duration::max();
    std::vector<Outcome> outcomes;  ///< The latest first.
  };
  using Entries = std::unordered_map<std::string, Entry>;

  /// Passes that took no time are left out if they were under the settings `forgotten`.
  static Entries load(const fs::path& file, const std::string& settings,
                      std::string_view forgotten);
  /// `instant` are further cases, which have passed in no time under `settings`.
  static void save(const fs::path& file, const Entries& entries, const std::string& settings = {},
                   Value::List instant = {});
  const Outcome& outcome_of(const std::string& name) const;

  const Context& context_;
  const std::string settings_;
  Entries entries_;
};

}  // namespace felloe::actions
