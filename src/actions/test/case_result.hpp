// What became of a test job's cases. It is stored as the job's details, and the reports read it.
#pragma once

#include "actions/test/junit.hpp"
#include "base/units.hpp"

namespace felloe::actions {

enum class Verdict {
  passed,
  flaky,    ///< It passed, but only on a retry. Never the verdict on one attempt.
  xpassed,  ///< It passed, although `test.xfail` names it.
  skipped,  ///< As were all its tests.
  xfailed,  ///< It failed, as `test.xfail` expects. Its failed tests count as skipped.
  empty,    ///< It has no tests.
  failed,
  slow,  ///< A metric is worse than it may be.
  crashed,
  timed_out,
  unfinished,  ///< The job ended first.
};

std::string_view verdict_name(Verdict verdict);
/// Throws an Error for any other name.
Verdict verdict_named(std::string_view name);
inline bool is_pass(Verdict verdict) { return verdict <= Verdict::xpassed; }
inline bool is_failure(Verdict verdict) { return verdict >= Verdict::failed; }
/// Whether it is a failure of the case's own.
inline bool has_failed(Verdict verdict) {
  return is_failure(verdict) && verdict != Verdict::unfinished;
}

/// Where a case ran, or one of its ranks.
struct Place {
  std::string host;  ///< Empty for the job's own.
  Strings gpus;      ///< "rocm:0"

  bool operator==(const Place&) const = default;
};

/// A failure that no failed test accounts for, such as a crash.
struct OuterFailure {
  Strings suspects;  ///< The tests that were running, if the output tells.
  Strings skipped;   ///< The tests that are known to have had no part in it.
};

struct Attempt {
  Verdict verdict = Verdict::unfinished;
  std::string reason;  ///< Why the attempt failed: "timed out after 5m".
  std::int64_t started_ms = 0;
  Duration time{};
  std::vector<Place> places;
  std::string output;  ///< The end of what a failure or a benchmark printed.
  TestResults tests;   ///< Only the failed tests, if another attempt follows.
  Value metrics;
  Value values;                       ///< What it wrote to $FELLOE_VALUES.
  std::optional<OuterFailure> outer;  ///< Its own, or an earlier one that it has not made good.
};

struct TestCounts {
  std::size_t passed = 0;
  std::size_t failed = 0;
  std::size_t skipped = 0;

  std::size_t total() const { return passed + failed + skipped; }
  TestCounts& operator+=(const TestCounts& other);
};

TestCounts count_tests(const TestResults& tests);

/// What a case has yet to make good, after a failure that no pass has followed.
struct OpenFailure {
  TestResults tests;  ///< Only their names.
  std::optional<OuterFailure> outer;
};

OpenFailure failure_of(const Attempt& attempt);

struct CaseResult {
  std::string name;
  std::vector<Attempt> attempts;
  Strings labels;  ///< CTest's.

  /// One that is unfinished if the case never started.
  const Attempt& last() const;
  /// Null if none has come to its end.
  const Attempt* last_finished() const;
  Verdict verdict() const;
  /// The time of all attempts together.
  Duration time() const;
  /// Whether the case counts as a test itself, because its own tests do not tell its verdict: it
  /// wrote no JUnit file, or failed or crashed outside them.
  bool stands_for_itself() const;
  /// Whether it has passed and has nothing to tell but when, like most cases of a large suite.
  bool is_bare() const;
  TestCounts counts() const;
};

struct CaseResults {
  std::vector<CaseResult> cases;
  int nodes = 1;
  int ranks = 0;             ///< 0 without a launcher.
  std::size_t left_out = 0;  ///< By `--failed`.
  Value scaling;             ///< The key `test.scaling`.

  TestCounts counts() const;
};

/// The tests that were put off for lack of a GPU, each behind its case.
Strings waiting_tests(const CaseResults& results);

/// The note for a job whose cases passed. Throws an Error for any other.
std::string judge(const CaseResults& results);

/// Whether a job's note is that of `judge` for cases that ran, so that the job has details.
bool tells_of_cases(std::string_view note);

Value to_value(const TestResult& test);
TestResult test_from(const Value& value);
/// Null for none.
Value to_value(const std::optional<OuterFailure>& failure);
std::optional<OuterFailure> outer_failure_from(const Value& value);
Value to_value(const CaseResult& result);
/// The JSON list of their values, made without those for a large suite's sake.
std::string json_of(const std::vector<CaseResult>& cases);
Value to_value(const CaseResults& results);
/// No cases for the details of another action, or of another version.
CaseResults case_results_from(const Value& details);

}  // namespace felloe::actions
