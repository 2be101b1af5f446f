// Figures of merit: how often a case is run, and what is read from its output.
#pragma once

#include "actions/action.hpp"
#include "actions/test/case_result.hpp"

namespace felloe::actions {

pipeline::Keys metric_keys();
/// Throws an Error for keys that contradict each other.
void check_metrics(const pipeline::Job& job);
std::vector<HostFolder> history_folders(const Context& context);
/// What the job's note says of the values, after a comma; empty if there is nothing to say.
std::string metrics_remark(const CaseResults& results);

/// Measures the cases of one job. Safe from several threads.
class Meter {
 public:
  explicit Meter(Context& context) : context_(context) {}

  /// The runs that make one attempt.
  int repeats() const;
  bool reads_output() const;
  /// Has the last word on an attempt whose runs have all passed. With `reads_output`, it gets the
  /// whole output of each.
  void judge(const std::string& name, Attempt& attempt, const Strings& outputs) const;
  /// Called once, after the cases have run.
  void record(const CaseResults& results) const;

 private:
  Context& context_;
};

}  // namespace felloe::actions
