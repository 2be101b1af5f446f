// A grid for each step: its last axis across, and the others down.
#include <map>

#include "report/html/html.hpp"

namespace felloe::report::html {
namespace {

using engine::State;

/// Labels in the order in which they first appear.
class Labels {
 public:
  std::size_t index_of(const std::string& label) {
    const auto [entry, is_new] = indices_.try_emplace(label, all_.size());
    if (is_new) all_.push_back(label);
    return entry->second;
  }
  const Strings& all() const { return all_; }

 private:
  std::map<std::string, std::size_t> indices_;
  Strings all_;
};

std::string_view verdict_of(const JobSummary& job) {
  const bool has_flaky =
      contains(job.tests.cases, actions::Verdict::flaky, &actions::CaseResult::verdict);
  return job.record->state == State::succeeded && has_flaky ? "flaky"
                                                            : state_name(job.record->state);
}

Markup cell(const Links& links, const JobSummary& job, const Markup& content) {
  const engine::JobRecord& record = *job.record;
  const std::string& remark = record.reason.empty() ? record.note : record.reason;
  const std::string target = links.best_for(record);
  const Markup link = target.empty() ? Markup() : markup(R"( href="{}")", target);
  return markup(R"(<a class="cell {}"{} title="{}: {}{}{}">{}</a>)", verdict_of(job), link,
                record.id, state_name(record.state), remark.empty() ? "" : "\n", remark, content);
}

Markup labelled_cell(const Links& links, const JobSummary& job) {
  const engine::JobRecord& record = *job.record;
  const bool is_timed = record.attempts > 0 && record.state != State::running;
  const actions::TestCounts counts = job.tests.counts();
  std::string tests;
  if (counts.total() > 0) {
    tests = counts.failed > 0 ? fmt::format("{} of {} failed", counts.failed, counts.total())
                              : fmt::format("{} passed", counts.passed);
  }
  if (job.tests.cases.size() == 1) {
    const auto metrics = metrics::measurements_from(job.tests.cases.front().last().metrics);
    if (!metrics.empty() && metrics.front().value) {
      tests = metrics.front().with_unit(metrics.front().value);
    }
  }
  return cell(links, job,
              markup("<b>{}</b><small>{}</small>",
                     is_timed ? format_duration(record.time) : state_name(record.state), tests));
}

/// For a step with too many jobs to label.
Markup mosaic(const Links& links, const StepJobs& step) {
  constexpr std::size_t most = 2000;
  Markup cells;
  std::size_t left_out = 0;
  for (std::size_t at = 0; at < step.jobs.size(); ++at) {
    if (at < most || step.jobs[at]->record->state == State::failed) {
      cells += cell(links, *step.jobs[at], {});
    } else {
      ++left_out;
    }
  }
  return markup(R"(<div class="mosaic">{}</div>{})", cells,
                left_out > 0
                    ? markup(R"(<p class="aside">And {} more, none of which failed.</p>)", left_out)
                    : Markup());
}

Markup grid(const Links& links, const StepJobs& step) {
  constexpr std::size_t most_columns = 12;
  constexpr std::size_t most_rows = 40;
  constexpr std::size_t short_axis = 3;  // On its own it goes down, in line with other steps' rows.
  Labels rows;
  Labels columns;
  std::map<std::pair<std::size_t, std::size_t>, const JobSummary*> places;
  for (const JobSummary* job : step.jobs) {
    Strings values;
    for (const Member& axis : job->record->axes.members()) values.push_back(axis.value.string());
    if (values.empty() || (values.size() == 1 && step.jobs.size() <= short_axis)) {
      values.emplace_back();
    }
    const std::size_t column = columns.index_of(values.back());
    values.pop_back();
    places[{rows.index_of(join(values, " · ")), column}] = job;
    if (columns.all().size() > most_columns || rows.all().size() > most_rows) {
      return mosaic(links, step);
    }
  }
  Markup head;
  for (const std::string& label : columns.all()) {
    head += markup(R"(<th scope="col">{}</th>)", label);
  }
  Markup body;
  for (std::size_t row = 0; row < rows.all().size(); ++row) {
    Markup cells;
    for (std::size_t column = 0; column < columns.all().size(); ++column) {
      const JobSummary* job = places[{row, column}];
      cells += markup("<td>{}</td>", job ? labelled_cell(links, *job) : Markup());
    }
    body += markup("<tr><th scope=\"row\">{}</th>{}</tr>\n", rows.all()[row], cells);
  }
  return markup("<table class=\"grid\"><tr><td></td>{}</tr>\n{}</table>", head, body);
}

}  // namespace

Markup matrix(const RunSummary& summary, const Links& links) {
  Markup steps;
  for (const StepJobs& step : summary.steps) {
    const Strings axes = collect(step.jobs.front()->record->axes.members(), &Member::name);
    steps += markup("<div class=\"step\"><h3>{}<small>{}</small></h3>{}</div>\n", step.name,
                    join(axes, " × "), grid(links, step));
  }
  return markup(R"(<div class="steps">{}</div>)", steps);
}

}  // namespace felloe::report::html
