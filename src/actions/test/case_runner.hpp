#pragma once

#include <atomic>

#include "actions/test/case_classifier.hpp"
#include "actions/test/case_log.hpp"
#include "actions/test/import_cases.hpp"
#include "actions/test/launcher.hpp"
#include "actions/test/metrics.hpp"

namespace felloe::actions {

/// Runs a test job's cases, each with its GPUs, its timeout and its retries, and judges them.
class CaseRunner {
 public:
  /// `shell_setup` is an empty script with the cases' folder and environment.
  CaseRunner(Context& context, Command shell_setup, BuiltinCases builtin);

  /// Gets the cases that have ended, every few seconds and at the first failure.
  using Checkpoint = std::function<void(const CaseResults&)>;

  /// Starts the cases in this order, and adds to their attempts. A case passes only if it makes
  /// good its last attempt, or else its failure in an `earlier` run. It throws only if the job
  /// itself cannot go on.
  void run(CaseResults& results, const std::vector<std::size_t>& order,
           const std::map<std::string, OpenFailure>& earlier, const Checkpoint& checkpoint);
  /// What `run` would start for one case.
  Command preview(const std::string& name, std::size_t index) const;

 private:
  int cases_at_once() const;
  void run_case(CaseResult& result, std::size_t index, std::optional<OpenFailure> before);
  void make_attempt(CaseResult& result, std::size_t index, CaseLog& log,
                    const std::optional<OpenFailure>& before);
  CaseOutput try_case(CaseResult& result, std::size_t index, CaseLog& log);
  CaseOutput question_ranks(const fs::path& folder, const fs::path& junit, const ExitStatus& status,
                            Attempt& attempt) const;
  fs::path junit_path(const std::string& name, std::size_t index) const;
  Command command_for(const std::string& name, const fs::path& junit) const;

  Context& context_;
  const Value& settings_;
  const Command shell_setup_;
  const BuiltinCases builtin_;
  CaseClassifier classifier_;
  Meter meter_;
  std::optional<Launcher> launcher_;
  bool side_by_side_ = false;
  std::size_t case_count_ = 0;
  std::atomic<std::size_t> ended_ = 0;
  std::mutex log_order_;
};

}  // namespace felloe::actions
