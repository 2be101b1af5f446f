#include <map>

#include "report/excerpt.hpp"
#include "report/html/html.hpp"

namespace felloe::report::html {
namespace {

using engine::State;

Markup piece(std::string_view colour, double part, double whole, const std::string& title) {
  if (part <= 0) return {};
  return markup(R"(<i class="{}" style="width:{:.2f}%" title="{}"></i>)", colour,
                100 * part / whole, title);
}

Markup bar(const Markup& pieces) { return markup(R"(<div class="bar">{}</div>)", pieces); }

double device_bytes(const WheelSize& wheel) {
  double total = 0;
  for (const WheelSize::Share& share : wheel.device_code) total += static_cast<double>(share.bytes);
  return total;
}

/// The note, which opens to what the job ran on and to the end of its log.
Markup job_details(const engine::RunRecord& run, const JobRow& row) {
  constexpr std::size_t log_lines = 40;
  Markup inside;
  for (const auto& [name, fact] : machine_facts(*row.job)) {
    inside += markup("<dt>{}</dt><dd>{}</dd>", name, fact);
  }
  if (!inside.empty()) inside = markup("<dl>{}</dl>", inside);
  // A failure's is on the page already.
  const Strings log =
      row.state == State::failed ? Strings() : log_tail(run.log_of(*row.job), log_lines);
  if (!log.empty()) inside += markup(R"(<div class="log"><pre>{}</pre></div>)", join(log, "\n"));
  if (inside.empty()) return markup("{}", row.note);
  return markup("<details><summary>{}</summary>{}</details>",
                row.note.empty() ? Markup{"<small>details</small>"} : markup("{}", row.note),
                inside);
}

}  // namespace

Markup flaky_cases(const RunSummary& summary) {
  constexpr std::size_t log_lines = 40;
  std::vector<Cells> rows;
  for (const Incident& flaky : summary.flaky) {
    Markup tries;
    for (const actions::Attempt& attempt : flaky.result->attempts) {
      tries += badge(verdict_name(attempt.verdict));
    }
    rows.push_back({code(flaky.result->name), code(flaky.job->record->id), tries,
                    markup("<details><summary>{}</summary><pre>{}</pre></details>", flaky.reason(),
                           flaky.log(summary.run, log_lines))});
  }
  return table({"Case", "Job", "Tries", "Before it passed"}, rows);
}

Markup unexpected_passes(const RunSummary& summary) {
  const auto rows = collect<std::vector<Cells>>(summary.xpassed, [](const Incident& one) {
    return Cells{code(one.result->name), code(one.job->record->id), markup("{}", one.reason())};
  });
  return table({"Case", "Job", "Note"}, rows);
}

Markup slowest_cases(const RunSummary& summary) {
  constexpr std::size_t most = 10;
  const auto time_of = [](const Incident& one) { return one.result->time(); };
  std::vector<Incident> cases;
  for (const JobSummary& job : summary.jobs) {
    for (const actions::CaseResult& result : job.tests.cases) {
      if (cases.size() == most && result.time() <= time_of(cases.back())) continue;
      cases.insert(std::ranges::upper_bound(cases, result.time(), std::greater(), time_of),
                   {&job, &result});
      cases.resize(std::min(cases.size(), most));
    }
  }
  std::vector<Cells> rows;
  rows.reserve(cases.size());
  for (const Incident& one : cases) {
    rows.push_back({code(one.result->name), code(one.job->record->id),
                    markup("{}", describe(one.result->counts())),
                    bar(piece(one.verdict(), in_seconds(time_of(one)),
                              in_seconds(time_of(cases.front())), std::string(one.verdict()))),
                    markup("{}", format_duration(time_of(one)))});
  }
  return table({"Case", "Job", "Tests", "", "Time "}, rows);
}

Markup cache_hits(const RunSummary& summary) {
  const std::size_t cached = summary.run.count(State::cached);
  if (cached == 0) return {};
  std::vector<Cells> rows;
  for (const StepJobs& step : summary.steps) {
    std::size_t hits = 0;
    std::size_t ran = 0;
    for (const JobSummary* job : step.jobs) {
      hits += job->record->state == State::cached ? 1 : 0;
      ran += job->record->attempts > 0 ? 1 : 0;
    }
    if (hits > 0) rows.push_back({code(step.name), markup("{}", hits), markup("{}", ran)});
  }
  return markup("<details><summary>{} of {} came from the cache</summary>{}</details>", cached,
                counted(summary.jobs.size(), "job"),
                table({"Step", "From the cache ", "Ran "}, rows));
}

Markup wheel_sizes(const RunSummary& summary) {
  std::vector<const WheelSize*> wheels;
  double largest = 0;
  for (const JobSummary& job : summary.jobs) {
    for (const WheelSize& wheel : job.wheels) {
      wheels.push_back(&wheel);
      largest = std::max(largest, device_bytes(wheel));
    }
  }
  std::map<std::string_view, std::size_t> colours;
  std::vector<Cells> rows;
  for (const WheelSize* wheel : wheels) {
    Markup pieces;
    Markup keys;
    for (const auto& [arch, bytes] : wheel->device_code) {
      const auto colour = series_class(colours.try_emplace(arch, colours.size()).first->second);
      pieces +=
          piece(colour, static_cast<double>(bytes), largest, arch + ": " + format_size(bytes));
      keys += markup(R"(<span class="key {}">{} <small>{}</small></span>)", colour, arch,
                     format_size(bytes));
    }
    rows.push_back({code(wheel->name), markup("{}", format_size(wheel->bytes)),
                    keys.empty() ? Markup{"<small>none</small>"} : bar(pieces) += keys});
  }
  return table({"Wheel", "Size ", "Device code, before the wheel compresses it"}, rows);
}

Markup jobs(const RunSummary& summary, const Links& links) {
  const bool shows_batch = used_batch(summary.run);
  std::vector<Cells> rows;
  for (const JobRow& row : job_rows(summary.run)) {
    const bool is_shown = row.job != nullptr && rows.size() < most_table_rows;
    rows.push_back({is_shown
                        ? markup(R"(<code id="{}">{}</code>)", links.row_id(*row.job), row.name)
                        : code(row.name),
                    badge(state_name(row.state)), markup("{}", row.time),
                    is_shown ? job_details(summary.run, row) : markup("{}", row.note),
                    is_shown ? links.to_log(*row.job, {"log"}) : Markup()});
    if (shows_batch) rows.back().insert(rows.back().end() - 1, markup("{}", row.batch_job));
  }
  Strings headings{"Job", "State", "Time ", "Note", ""};
  if (shows_batch) headings.insert(headings.end() - 1, summary.run.batch_name + " job");
  return table(headings, rows);
}

}  // namespace felloe::report::html
