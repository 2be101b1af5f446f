#include "metrics/history.hpp"

#include "base/json.hpp"
#include "base/number.hpp"
#include "cli/commands.hpp"
#include "cli/project.hpp"
#include "report/run_summary.hpp"
#include "report/table.hpp"
#include "worker/layout.hpp"

namespace felloe::cli {
namespace {

using metrics::History;
using metrics::Measurement;
using metrics::Observation;
using metrics::Observations;

fs::path history_folder(const Arguments& arguments) {
  // A recipe runs without a pipeline file.
  if (arguments.has("--file") || is_file(pipeline_file(arguments))) {
    const pipeline::Pipeline file = load_pipeline(arguments);
    if (!file.options.history.empty()) return file.options.history;
  }
  return worker::state_folder(project_folder(arguments)) / "history";
}

Strings chosen_jobs(const Arguments& arguments, const fs::path& folder) {
  Strings ids = History::jobs_in(folder, warn);
  const auto name = arguments.get("job");
  if (!name) return ids;
  return while_doing("looking through the history in " + shown_path(folder), [&] {
    return collect(pipeline::match_jobs(ids, *name, "`felloe history`"),
                   [&](std::size_t at) { return ids[at]; });
  });
}

/// The values that the options ask for. With --accept, those that it has accepted.
Observations gather(const Arguments& arguments, const fs::path& folder) {
  const auto is_wanted = [&](const Observation& one) {
    return arguments.get("--case").value_or(one.case_name) == one.case_name &&
           arguments.get("--metric").value_or(one.measurement.metric) == one.measurement.metric;
  };
  Observations found;
  for (const std::string& job : chosen_jobs(arguments, folder)) {
    History history(folder, job, warn);
    append(found, arguments.has("--accept") ? history.accept(is_wanted) : history.all());
  }
  std::erase_if(found, std::not_fn(is_wanted));
  return found;
}

std::string csv_line(Strings fields) {
  for (std::string& field : fields) {
    if (field.find_first_of(",\"\r\n") == std::string::npos) continue;
    field = '"' + replace_all(field, "\"", "\"\"") + '"';
  }
  return join(fields, ",") + "\n";
}

std::string as_csv(const Observations& observations) {
  const auto exact = [](std::optional<double> number) {
    return number ? fmt::format("{}", *number) : "";
  };
  std::string text = csv_line({"job", "case", "metric", "value", "unit", "verdict", "reference",
                               "baseline", "run", "time", "commit", "hardware"});
  for (const Observation& one : observations) {
    const Measurement& its = one.measurement;
    text += csv_line({one.job, one.case_name, its.metric, exact(its.value), its.unit,
                      std::string(its.verdict_name()), exact(its.reference), exact(its.baseline),
                      one.run, report::format_time(one.started_ms, "%FT%TZ"), one.commit,
                      its.hardware});
  }
  return text;
}

report::Row row_of(const Observation& one) {
  const Measurement& its = one.measurement;
  const auto against = [&](std::optional<double> target) {
    const std::string change = its.change_from(target);
    return target ? format_number(*target) + (change.empty() ? "" : " (" + change + ")") : "";
  };
  using enum Measurement::Verdict;
  const Colour tint = its.verdict == passed ? Colour::green : Colour::red;
  return {one.run,
          report::format_time(one.started_ms, "%F %H:%M"),
          its.with_unit(its.value),
          {std::string(its.verdict_name()), its.verdict == accepted ? Colour::cyan : tint},
          against(its.baseline),
          against(its.reference),
          one.commit.substr(0, 10)};
}

/// One table for each series, without the columns that it leaves empty.
std::string as_tables(const Observations& observations) {
  const bool colour = stdout_terminal().colour;
  Strings tables;
  for (auto first = observations.begin(); first != observations.end();) {
    const auto last = std::find_if(first, observations.end(), [&](const Observation& other) {
      return other.job != first->job || series_of(other.case_name, other.measurement) !=
                                            series_of(first->case_name, first->measurement);
    });
    Strings headings{"RUN", "TIME (UTC)", "VALUE", "VERDICT", "BASELINE", "REFERENCE", "COMMIT"};
    auto rows = collect<std::vector<report::Row>>(std::ranges::subrange(first, last), row_of);
    for (auto column = std::ssize(headings); column-- > 0;) {
      const auto is_blank = [&](const report::Row& row) { return row[column].text.empty(); };
      if (!std::ranges::all_of(rows, is_blank)) continue;
      headings.erase(headings.begin() + column);
      for (report::Row& row : rows) row.erase(row.begin() + column);
    }
    const std::string title =
        fmt::format("{} of {} in {}", first->measurement.metric, first->case_name, first->job);
    tables.push_back(fmt::format("{}\non {}\n{}", paint(printable(title), Colour::bold, colour),
                                 printable(first->measurement.hardware),
                                 report::render_table(headings, rows, colour)));
    first = last;
  }
  return join(tables, "\n");
}

std::string as_changes(const Observations& accepted) {
  std::string text;
  for (const Observation& one : accepted) {
    const Measurement& its = one.measurement;
    text += printable(fmt::format("accepted {} of {} in {}: its baseline goes from {} to {}\n",
                                  its.metric, one.case_name, one.job, its.with_unit(its.baseline),
                                  its.with_unit(its.value)));
  }
  return text;
}

int history(const Arguments& arguments) {
  if (arguments.has("--json") && arguments.has("--csv")) {
    throw Error("--json and --csv both want stdout").usage();
  }
  const bool accepts = arguments.has("--accept");
  const fs::path folder = history_folder(arguments);
  const Observations found = gather(arguments, folder);
  if (arguments.has("--json")) {
    const auto values =
        collect<Value::List>(found, [](const Observation& one) { return to_value(one); });
    print(to_pretty_json(
        Value::table({{"ok", true}, {"format", 1}, {"folder", folder}, {"values", values}})));
  } else if (arguments.has("--csv")) {
    print(as_csv(found));
  } else if (!found.empty()) {
    print(accepts ? as_changes(found) : as_tables(found));
  } else if (accepts) {
    say("nothing to accept: no latest value has left its baseline\n"
        "a `reference` is changed in the pipeline file\n");
  } else {
    say(fmt::format("{} has no such values yet; they come from test.metrics\n",
                    shown_path(folder)));
  }
  return 0;
}

}  // namespace

Command history_command() {
  return {.name = "history",
          .help = "Show the values that tests have measured, or accept a change in them",
          .options = with_pipeline_options(
              {{"job", "JOB", "A step or a job's id; all by default"},
               {"--case", "NAME", "Only this case"},
               {"--metric", "NAME", "Only this metric"},
               {.names = "--accept",
                .help = "Restart each baseline at its latest value, if that is out of tolerance"},
               {.names = "--csv", .help = "Print one row for each value"},
               json_option}),
          .run = history,
          .json_on_error = Value::table({{"values", Value::List()}})};
}

}  // namespace felloe::cli
