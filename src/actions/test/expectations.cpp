#include "actions/test/expectations.hpp"

#include "actions/test/selection.hpp"

namespace felloe::actions {
namespace {

/// The line of `text` in which a match begins.
std::string_view line_of(std::string_view match, std::string_view text) {
  const auto at = static_cast<std::size_t>(match.data() - text.data());
  text.remove_prefix(text.substr(0, at).rfind('\n') + 1);
  return trim(text.substr(0, text.find('\n')));
}

}  // namespace

Expectations::Expectations(const Value& settings)
    : expected_(regexes(settings["expect"].strings())),
      rejected_(regexes(settings["reject"].strings())),
      xfail_(settings["xfail"]) {}

std::string Expectations::missing_from(std::string_view output) const {
  for (const Regex& pattern : expected_) {
    if (pattern.find(output)) continue;
    return fmt::format("printed no match for '{}' of test.expect", pattern.pattern());
  }
  return {};
}

std::string Expectations::rejected_in(std::string_view output) const {
  for (const Regex& pattern : rejected_) {
    if (const auto match = pattern.find(output)) {
      return fmt::format("printed a match for '{}' of test.reject: {}", pattern.pattern(),
                         code_point_slice(line_of(match->whole, output), 0, 100));
    }
  }
  return {};
}

void Expectations::apply_xfail(const std::string& name, Attempt& attempt) const {
  const Value::Table& items = xfail_.members();
  auto item = std::ranges::find(items, name, &Member::name);
  if (item == items.end()) {
    item = std::ranges::find_if(items,
                                [&](const Member& one) { return matches_name(one.name, name); });
  }
  if (item == items.end()) return;
  const std::string why = "is expected to fail: " + item->value.string();
  if (attempt.verdict == Verdict::passed) {
    attempt.verdict = Verdict::xpassed;
    attempt.reason = "passed, but " + why;
  }
  if (!has_failed(attempt.verdict)) return;
  attempt.verdict = Verdict::xfailed;
  attempt.reason = why;
  attempt.outer.reset();
  if (count_tests(attempt.tests).failed == 0) {
    attempt.tests.push_back({.name = name, .outcome = TestResult::Outcome::failed});
  }
  for (TestResult& test : attempt.tests) {
    if (!test.is_failure()) continue;
    test.outcome = TestResult::Outcome::skipped;
    test.message = why;
  }
}

}  // namespace felloe::actions
