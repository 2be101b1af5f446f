// What a step expects of its cases: `test.expect`, `test.reject` and `test.xfail`.
#pragma once

#include "actions/regex.hpp"
#include "actions/test/case_result.hpp"

namespace felloe::actions {

class Expectations {
 public:
  /// From the action's keys, which must outlive this.
  explicit Expectations(const Value& settings);

  bool reads_output() const { return !expected_.empty() || !rejected_.empty(); }
  /// Each gives the reason for which a case with this output fails; empty if there is none.
  std::string missing_from(std::string_view output) const;
  std::string rejected_in(std::string_view output) const;

  /// Makes an attempt at a case that `test.xfail` names `xfailed` or `xpassed`.
  void apply_xfail(const std::string& name, Attempt& attempt) const;

 private:
  std::vector<Regex> expected_;
  std::vector<Regex> rejected_;
  const Value& xfail_;
};

}  // namespace felloe::actions
