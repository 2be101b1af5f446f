// One suite for each test job, with the tests of all its cases. CI systems judge by this file
// alone, so whatever else went wrong is in it too, as a test with an error: a case that crashed, a
// build that failed, a job that never ended.

#include "base/markup.hpp"
#include "report/excerpt.hpp"
#include "report/reports.hpp"

namespace felloe::report {
namespace {

using actions::Attempt;
using actions::CaseResult;
using actions::TestResult;
using actions::Verdict;
using enum TestResult::Outcome;

struct Totals {
  std::size_t tests = 0;
  std::size_t failures = 0;
  std::size_t errors = 0;
  std::size_t skips = 0;

  void count(TestResult::Outcome outcome) {
    ++tests;
    failures += outcome == failed ? 1 : 0;
    errors += outcome == errored ? 1 : 0;
    skips += outcome == skipped ? 1 : 0;
  }

  Markup attributes(Duration time) const {
    return markup(R"(tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3f}")", tests,
                  failures, errors, skips, in_seconds(time));
  }
};

Markup fault(std::string_view tag, std::string_view type, std::string_view message,
             std::string_view text) {
  return markup(R"(<{0} type="{1}" message="{2}">{3}</{0}>)", tag, type, plain_text(message),
                plain_text(text));
}

Markup properties_of(const Value& properties) {
  Markup all;
  for (const auto& [name, value] : properties.members()) {
    all += markup(R"(<property name="{}" value="{}"/>)", name, value.string());
  }
  return all.empty() ? all : markup("<properties>{}</properties>", all);
}

/// A metric is a property of that name, with others such as `fom.unit` beside it.
TestResult with_metrics(TestResult test, const CaseResult& result) {
  for (const metrics::Measurement& one : metrics::measurements_from(result.last().metrics)) {
    for (const auto& [suffix, number] :
         {std::pair("", one.value), {".reference", one.reference}, {".baseline", one.baseline}}) {
      if (number) test.properties.set(one.metric + suffix, fmt::format("{}", *number));
    }
    if (!one.unit.empty()) test.properties.set(one.metric + ".unit", one.unit);
  }
  return test;
}

/// Earlier attempts are written as Maven's Surefire writes them, which Jenkins and others read.
Markup flaky_failure(std::string_view type, std::string_view message, std::string_view text) {
  return markup(
      R"(<flakyFailure type="{}" message="{}"><stackTrace>{}</stackTrace></flakyFailure>)", type,
      plain_text(message), plain_text(text));
}

Markup earlier_failures(const CaseResult& result, const TestResult& test) {
  Markup all;
  if (result.verdict() != Verdict::flaky) return all;
  for (const Attempt& attempt : result.attempts) {
    for (const TestResult& other : attempt.tests) {
      if (&attempt == &result.last()) break;
      if (other.name == test.name && other.suite == test.suite) {
        all += flaky_failure("failed", other.message, other.text);
      }
    }
  }
  return all;
}

class Suite {
 public:
  Suite(const JobSummary& job, Totals& run_totals) : job_(*job.record), run_totals_(run_totals) {}

  void add_case(const CaseResult& result) {
    if (result.is_bare() && result.time() == Duration::zero()) {
      add_instant_pass(result.name);
      return;
    }
    bool flakiness_shown = result.verdict() != Verdict::flaky;
    for (const TestResult& test : result.last().tests) {
      const Markup earlier = earlier_failures(result, test);
      flakiness_shown |= !earlier.empty();
      const bool has_metrics = &test == result.last().tests.data() && !result.stands_for_itself();
      add(has_metrics ? with_metrics(test, result) : test,
          test.outcome == errored ? "errored" : "failed", earlier);
    }
    if (result.stands_for_itself() || !flakiness_shown) add_as_test(result);
  }

  void add_job(TestResult::Outcome outcome, const Incident& incident, const std::string& log) {
    const std::string_view state = incident.verdict();
    add({.name = job_.id,
         .outcome = outcome,
         .seconds = in_seconds(job_.time),
         .message = job_.has_ended() ? incident.reason() : fmt::format("it is still {}", state),
         .text = log},
        state, {});
  }

  Markup finish() const {
    if (totals_.tests == 0) return {};
    Markup origin;
    if (job_.started_ms > 0) {
      origin += markup(R"( timestamp="{}")", format_time(job_.started_ms, "%FT%T"));
    }
    if (!job_.hosts.empty()) origin += markup(R"( hostname="{}")", job_.hosts.front());
    return markup("<testsuite name=\"{}\" {}{}>\n{}</testsuite>\n", job_.id,
                  totals_.attributes(job_.time), origin, tests_);
  }

 private:
  /// What `add` would write, at a fraction of its cost: a suite may have ten thousand of these.
  void add_instant_pass(const std::string& name) {
    totals_.count(passed);
    run_totals_.count(passed);
    tests_.text.append(R"(<testcase classname=")")
        .append(escaped(job_.id))
        .append(R"(" name=")")
        .append(escaped(name))
        .append("\" time=\"0.000\"></testcase>\n");
  }

  void add_as_test(const CaseResult& result) {
    const Attempt& last = result.last();
    TestResult test{.name = result.name, .seconds = in_seconds(last.time)};
    Markup earlier;
    if (is_failure(last.verdict)) {
      test.outcome =
          last.verdict == Verdict::failed || last.verdict == Verdict::slow ? failed : errored;
      test.message = last.reason;
      test.text = last.output;
    } else {
      for (const Attempt& attempt : std::span(result.attempts).first(result.attempts.size() - 1)) {
        earlier += flaky_failure(verdict_name(attempt.verdict), attempt.reason, attempt.output);
      }
    }
    add(with_metrics(std::move(test), result), verdict_name(last.verdict), earlier);
  }

  /// The jobs of a matrix run tests of the same names, which some CI systems would take for one.
  std::string class_name(const TestResult& test) const {
    if (test.suite.empty()) return job_.id;
    return job_.axes.members().empty() ? test.suite : job_.id + "." + test.suite;
  }

  void add(const TestResult& test, std::string_view fault_type, const Markup& earlier) {
    totals_.count(test.outcome);
    run_totals_.count(test.outcome);
    Markup inside = properties_of(test.properties);
    if (test.outcome == skipped) inside += markup(R"(<skipped message="{}"/>)", test.message);
    if (test.is_failure()) {
      inside +=
          fault(test.outcome == failed ? "failure" : "error", fault_type, test.message, test.text);
    }
    inside += earlier;
    Markup source;
    if (!test.file.empty()) source += markup(R"( file="{}")", test.file);
    if (!test.line.empty()) source += markup(R"( line="{}")", test.line);
    tests_ += markup("<testcase classname=\"{}\" name=\"{}\" time=\"{:.3f}\"{}>{}</testcase>\n",
                     class_name(test), test.name, test.seconds, source, inside);
  }

  const engine::JobRecord& job_;
  Totals& run_totals_;
  Totals totals_;
  Markup tests_;
};

}  // namespace

std::string junit_report(const RunSummary& summary) {
  constexpr std::size_t log_lines = 100;
  Totals totals;
  Markup suites;
  for (const JobSummary& job : summary.jobs) {
    Suite suite(job, totals);
    for (const CaseResult& result : job.tests.cases) suite.add_case(result);
    const Incident whole{&job};
    if (job.has_own_fault()) suite.add_job(errored, whole, whole.log(summary.run, log_lines));
    if (job.record->state == engine::State::skipped) suite.add_job(skipped, whole, "");
    suites += suite.finish();
  }
  return markup(
             "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
             "<testsuites name=\"{}\" {}>\n{}</testsuites>\n",
             summary.project_name(), totals.attributes(summary.run.time), suites)
      .text;
}

}  // namespace felloe::report
