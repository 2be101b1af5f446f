// Judging one attempt at a case. It passes only if neither its status nor its report objects.
#pragma once

#include <atomic>

#include "actions/action.hpp"
#include "actions/test/case.hpp"
#include "actions/test/expectations.hpp"

namespace felloe::actions {

class CaseClassifier {
 public:
  CaseClassifier(const Context& context, const Expectations& expectations);

  /// Sets the attempt's verdict, reason and tests. Returns false if the case has not come to run
  /// any test. Safe from several threads.
  bool judge(Attempt& attempt, const Case& one, const CaseOutput& output,
             const std::optional<OpenFailure>& before);

 private:
  struct Reports {
    bool exist = false;
    std::string fault;
    TestResults tests;
  };

  Reports read_reports(const CaseOutput& output);
  void make_storable(TestResult& test);
  static std::pair<Verdict, std::string> weigh(const CaseOutput& output, const Reports& reports);
  void check_output(Attempt& attempt, const Case& one, const CaseOutput& output) const;

  const Context& context_;
  const Expectations& expectations_;
  bool waits_for_gpu_;
  std::atomic<std::size_t> text_bytes_ = 0;  ///< Of all the tests read so far.
};

}  // namespace felloe::actions
