// Judging one attempt at a case. It passes only if neither its status nor its report objects.
#pragma once

#include "actions/case_result.hpp"
#include "base/process.hpp"

namespace felloe::actions {

struct Evidence {
  ExitStatus status;
  std::string culprit;            ///< Whose status that is: " on rank 3".
  std::string launch_fault;       ///< Overrules all else.
  std::vector<fs::path> reports;  ///< JUnit files, which need not exist.
};

class Referee {
 public:
  /// From the action's keys, with their holes still open.
  explicit Referee(const Value& settings);

  /// Sets the attempt's verdict, reason and tests.
  void judge(Attempt& attempt, const Evidence& evidence) const;

 private:
  struct Reports {
    bool exist = false;
    std::string fault;
    TestResults tests;
  };

  static Reports read_reports(const std::vector<fs::path>& files);
  std::pair<Verdict, std::string> weigh(const Evidence& evidence, const Reports& reports) const;

  bool promises_report_;
  bool runs_only_pytest_;
  std::string timeout_;
};

}  // namespace felloe::actions
