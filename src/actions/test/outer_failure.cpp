#include "actions/test/outer_failure.hpp"

#include "actions/regex.hpp"
#include "actions/test/gtest_output.hpp"

namespace felloe::actions {
namespace {

std::string full_name(const TestResult& test) { return test.suite + "." + test.name; }

bool is_skipped(const TestResult& test) { return test.outcome == TestResult::Outcome::skipped; }

/// GoogleTest's "Suite.Name", or the function that pytest's dump of a crash has called as a test.
std::string test_in_progress(std::string_view tail) {
  GtestReader reader(false, [](const auto&) {});
  reader.feed(tail);
  if (!reader.running().empty()) return reader.running();
  static const Regex frame(R"(^  File ".*", line \d+ in (test\w*)$)");
  const std::size_t call = tail.find(" in pytest_runtest_call");
  const std::size_t dump = tail.substr(0, call).rfind("(most recent call first)");
  if (call == std::string_view::npos || dump == std::string_view::npos) return {};
  const auto frames = frame.find_all(tail.substr(dump, call - dump));
  return frames.empty() ? "" : std::string(frames.back().groups.front());
}

std::string open_suspect(const std::string& suspect, const TestResults& tests,
                         std::string_view tail) {
  bool is_reported = tests.empty();
  bool was_skipped = tests.empty() && contains(tail, "[  SKIPPED ] " + suspect + "\n");
  for (const TestResult& test : tests) {
    if (full_name(test) != suspect && test.name.substr(0, test.name.find('[')) != suspect) continue;
    is_reported = true;
    was_skipped |= is_skipped(test);
  }
  if (is_reported && !was_skipped) return {};
  return fmt::format("failed before in {}, which {} since", suspect,
                     was_skipped ? "was skipped" : "has not run");
}

}  // namespace

OuterFailure outer_failure_of(const TestResults& tests, std::string_view tail) {
  OuterFailure failure;
  if (std::string name = test_in_progress(tail); !name.empty()) {
    failure.suspects = {std::move(name)};
  }
  for (const TestResult& test : tests) {
    if (is_skipped(test)) failure.skipped.push_back(full_name(test));
  }
  return failure;
}

std::string left_open(const OuterFailure& failure, const TestResults& tests,
                      std::string_view tail) {
  for (const std::string& suspect : failure.suspects) {
    if (std::string why = open_suspect(suspect, tests, tail); !why.empty()) return why;
  }
  if (!failure.suspects.empty()) return {};
  const auto doubtful = std::ranges::find_if(tests, [&](const TestResult& test) {
    return is_skipped(test) && !contains(full_name(test), "DISABLED_") &&
           !contains(failure.skipped, full_name(test));
  });
  if (doubtful == tests.end()) return {};
  return fmt::format("failed before, perhaps in {}, which was skipped since", doubtful->name);
}

OuterFailure combined(OuterFailure first, const OuterFailure& second) {
  if (first.suspects.empty() || second.suspects.empty()) {
    first.suspects.clear();
  } else {
    for (const std::string& name : second.suspects) add_once(first.suspects, name);
  }
  return first;
}

}  // namespace felloe::actions
