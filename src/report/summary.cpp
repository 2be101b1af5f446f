#include "report/summary.hpp"

#include <map>

#include "base/file.hpp"
#include "report/compiler_cache.hpp"
#include "report/table.hpp"

namespace felloe::report {
namespace {

using engine::JobRecord;
using engine::RunRecord;
using engine::State;

/// The jobs that one row of the summary stands for.
struct Group {
  std::vector<const JobRecord*> jobs;
  Duration time{};
};

std::vector<Group> group_jobs(const RunRecord& run) {
  constexpr std::size_t most_rows = 60;
  std::vector<Group> groups;
  std::map<std::pair<std::string_view, State>, std::size_t> shared;
  for (const JobRecord& job : run.jobs) {
    const bool alone =
        run.jobs.size() <= most_rows || job.state == State::failed || job.state == State::running;
    const std::size_t index =
        alone ? groups.size()
              : shared.try_emplace({job.step, job.state}, groups.size()).first->second;
    if (index == groups.size()) groups.emplace_back();
    groups[index].jobs.push_back(&job);
    groups[index].time += job.time;
  }
  return groups;
}

JobRow row_of(const RunRecord& run, const Group& group) {
  const JobRecord& job = *group.jobs.front();
  const std::size_t count = group.jobs.size();
  const bool ran = job.attempts > 0 && job.state != State::running;
  std::string note = job.reason;
  if (note.empty() && count == 1) note = job.note;
  if (job.attempts > 1 && count == 1) {
    note = fmt::format("attempt {}{}{}", job.attempts, note.empty() ? "" : ": ", note);
  }
  if (const std::string hits = describe_compiler_cache(run, group.jobs); !hits.empty()) {
    note += (note.empty() ? "" : "; ") + hits;
  }
  std::string batch_job = count == 1 ? job.batch_id : "";
  if (!batch_job.empty() && !job.hosts.empty()) batch_job += " on " + some_hosts(job.hosts);
  return {count == 1 ? job.id : fmt::format("{} ({} jobs)", job.step, count),
          job.state,
          ran ? format_duration(group.time) : "",
          note,
          batch_job,
          count == 1 ? &job : nullptr};
}

}  // namespace

Colour colour_of(State state) {
  switch (state) {
    case State::succeeded:
      return Colour::green;
    case State::cached:
      return Colour::cyan;
    case State::failed:
      return Colour::red;
    case State::pending:
      return Colour::dim;
    default:
      return Colour::yellow;
  }
}

std::string state_counts(const RunRecord& run) {
  using enum State;
  Strings counts;
  for (const State state : {failed, succeeded, cached, skipped, cancelled, running, pending}) {
    if (const std::size_t count = run.count(state); count > 0) {
      counts.push_back(fmt::format("{} {}", count, state_name(state)));
    }
  }
  return join(counts, ", ");
}

std::vector<JobRow> job_rows(const RunRecord& run) {
  return collect<std::vector<JobRow>>(group_jobs(run),
                                      [&](const Group& group) { return row_of(run, group); });
}

bool used_batch(const RunRecord& run) {
  return std::ranges::any_of(run.jobs, [](const JobRecord& job) { return !job.batch_id.empty(); });
}

std::string some_hosts(const Strings& hosts) {
  constexpr std::size_t most = 4;
  if (hosts.size() <= most) return join(hosts, ", ");
  return fmt::format("{} and {} more", hosts.front(), hosts.size() - 1);
}

std::string summary(const RunRecord& run, bool colour, const Terminal& terminal) {
  const std::size_t width = terminal.live ? terminal.columns : any_width;
  Strings headings{"JOB", "STATE", "TIME", "NOTE"};
  const bool shows_batch = used_batch(run);
  if (shows_batch) headings.insert(headings.end() - 1, upper_case(run.batch_name));
  std::vector<Row> rows;
  for (const JobRow& job : job_rows(run)) {
    rows.push_back(
        {job.name, {std::string(state_name(job.state)), colour_of(job.state)}, job.time, job.note});
    if (shows_batch) rows.back().insert(rows.back().end() - 1, job.batch_job);
  }
  std::string text = render_table(headings, rows, colour, width) + "\n";
  for (const JobRecord& job : run.jobs) {
    if (job.state != State::failed) continue;
    const std::string log = terminal.live ? shown_path(run.log_of(job)) : run.log_of(job).string();
    text += fold_line(printable(fmt::format("log of {}: {}", job.id, log)), width);
  }
  std::string verdict = paint("is running", Colour::yellow, colour);
  if (run.finished) {
    verdict =
        run.ok() ? paint("succeeded", Colour::green, colour) : paint("FAILED", Colour::red, colour);
  }
  if (run.time > Duration::zero()) verdict += " in " + format_duration(run.time);
  return text + fold_line(fmt::format("run {} {}: {}", run.id, verdict, state_counts(run)), width);
}

std::string command_listing(const RunRecord& run, bool colour) {
  std::string text;
  for (const JobRecord& job : run.jobs) {
    const std::string fate = job.state == State::cached
                                 ? "cached"
                                 : "would run" + (job.reason.empty() ? "" : ": " + job.reason);
    text +=
        fmt::format("{} ({})\n", paint(printable(job.id), Colour::bold, colour), printable(fate));
    for (const std::string& command : job.commands.value_or(Strings())) {
      text += "  $ " + printable(replace_all(trim(command), "\n", "\n    ")) + "\n";
    }
  }
  return text;
}

}  // namespace felloe::report
