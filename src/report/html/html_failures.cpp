
#include "report/excerpt.hpp"
#include "report/html/html.hpp"

namespace felloe::report::html {
namespace {

std::string where(const engine::RunRecord& run, const Incident& failure) {
  const engine::JobRecord& job = *failure.job->record;
  Strings parts;
  if (failure.result) {
    const actions::Attempt& last = failure.result->last();
    if (last.places.size() == 1) parts = last.places.front().gpus;
    if (const std::size_t tries = failure.result->attempts.size(); tries > 1) {
      parts.push_back(fmt::format("{} tries", tries));
    }
  }
  if (!job.hosts.empty()) parts.insert(parts.begin(), some_hosts(job.hosts));
  if (!job.batch_id.empty()) parts.push_back(run.batch_name + " job " + job.batch_id);
  if (!failure.last_time.empty()) {
    parts.insert(parts.begin(), (failure.is_new ? "did not fail in run " : "also failed in run ") +
                                    failure.last_time);
  }
  parts.push_back(format_duration(failure.result ? failure.result->last().time : job.time));
  return join(parts, " · ");
}

Markup failed_tests(const actions::CaseResult& result) {
  constexpr std::size_t most = 10;
  Markup all;
  std::size_t count = 0;
  for (const actions::TestResult& test : result.last().tests) {
    if (!test.is_failure() || ++count > most) continue;
    const std::string message = plain_text(test.message);
    all += markup(
        R"(<details class="test"><summary>{}<span>{}</span></summary><pre>{}</pre></details>)",
        code(test.name), message.substr(0, message.find('\n')),
        test.text.empty() ? message : plain_text(test.text));
  }
  if (count > most) all += markup(R"(<p class="aside">And {} more tests.</p>)", count - most);
  return all;
}

std::string heading_of(const Incident& failure) {
  if (failure.is_new) return "Newly failing";
  return failure.last_time.empty() ? "" : "Still failing";
}

Markup card(const RunSummary& summary, const Links& links, const Incident& failure,
            const Markup& attributes) {
  constexpr std::size_t log_lines = 200;
  const engine::JobRecord& job = *failure.job->record;
  const std::string log = failure.log(summary.run, log_lines);
  const Markup whole = links.to_log(job, code(job.log));
  return markup(
      R"(<details class="failure"{}><summary>{}<strong>{}</strong>{}<span class="where">{}</span>)"
      R"(<span class="reason">{}</span></summary>{}{}{}</details>)"
      "\n",
      attributes, badge(failure.verdict()), code(failure.result ? failure.result->name : job.id),
      failure.result ? code(job.id) : Markup(), where(summary.run, failure), failure.reason(),
      failure.result ? failed_tests(*failure.result) : Markup(),
      log.empty() ? Markup() : markup(R"(<div class="log"><pre>{}</pre></div>)", log),
      whole.empty() ? whole : markup(R"(<p class="aside">The whole log: {}</p>)", whole));
}

}  // namespace

Markup failures(const RunSummary& summary, const Links& links) {
  constexpr std::size_t most_open = 3;
  constexpr std::size_t most_with_logs = 100;
  Markup cards;
  std::vector<Cells> rest;
  std::set<const JobSummary*> seen;
  std::string heading;
  for (std::size_t at = 0; at < summary.failures.size(); ++at) {
    const Incident& failure = summary.failures[at];
    Markup attributes;
    if (seen.insert(failure.job).second) {
      attributes = markup(R"( id="{}")", links.failure_id(*failure.job->record));
    }
    if (at < most_open) attributes += {" open"};
    if (at < most_with_logs) {
      if (std::exchange(heading, heading_of(failure)) != heading_of(failure)) {
        cards += markup("<h3>{}</h3>\n", heading);
      }
      cards += card(summary, links, failure, attributes);
      continue;
    }
    rest.push_back({markup("<span{}>{}</span>", attributes, badge(failure.verdict())),
                    code(failure.result ? failure.result->name : ""), code(failure.job->record->id),
                    markup("{}", failure.reason())});
  }
  return cards += table({"", "Case", "Job", "Reason"}, rest);
}

}  // namespace felloe::report::html
