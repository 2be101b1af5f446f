#include "report/html/html.hpp"

#include <span>

#include "base/url.hpp"

namespace felloe::report::html {

Markup table(const Strings& headings, const std::vector<Cells>& rows) {
  if (rows.empty()) return {};
  const auto class_of = [&](std::size_t column) {
    return Markup{headings.at(column).ends_with(' ') ? R"( class="number")" : ""};
  };
  Markup head;
  for (std::size_t column = 0; column < headings.size(); ++column) {
    head += markup("<th{}>{}</th>", class_of(column), trim(headings[column]));
  }
  Markup body;
  for (const Cells& row : std::span(rows).first(std::min(rows.size(), most_table_rows))) {
    Markup cells;
    for (std::size_t column = 0; column < row.size(); ++column) {
      cells += markup("<td{}>{}</td>", class_of(column), row[column]);
    }
    body += markup("<tr>{}</tr>\n", cells);
  }
  Markup all = markup(
      "<div class=\"scroll\"><table><thead><tr>{}</tr></thead><tbody>\n{}</tbody></table></div>\n",
      head, body);
  return all += more_than_shown(rows.size(), most_table_rows);
}

Markup more_than_shown(std::size_t count, std::size_t shown) {
  if (count <= shown) return {};
  return markup(R"(<p class="aside">And {} more; see report.json.</p>)", count - shown);
}

Markup badge(std::string_view verdict) {
  return markup(R"(<span class="badge {}">{}</span>)", verdict, replace_all(verdict, "-", " "));
}

Markup code(std::string_view text) { return markup("<code>{}</code>", text); }

std::string series_class(std::size_t index) { return fmt::format("series-{}", index % 10); }

Links::Links(const RunSummary& summary, fs::path folder)
    : run_(summary.run), folder_(std::move(folder)) {
  for (const Incident& failure : summary.failures | std::views::take(most_table_rows)) {
    failing_.insert(failure.job->record);
  }
  const std::vector<JobRow> rows = job_rows(run_);
  for (const JobRow& row : rows | std::views::take(most_table_rows)) listed_.insert(row.job);
}

std::string Links::failure_id(const engine::JobRecord& job) const {
  return fmt::format("job-{}", &job - run_.jobs.data());
}

std::string Links::row_id(const engine::JobRecord& job) const {
  return fmt::format("row-{}", &job - run_.jobs.data());
}

std::string Links::best_for(const engine::JobRecord& job) const {
  if (failing_.contains(&job)) return "#" + failure_id(job);
  return listed_.contains(&job) ? "#" + row_id(job) : log_url(job);
}

Markup Links::to_log(const engine::JobRecord& job, const Markup& text) const {
  const std::string url = log_url(job);
  return url.empty() ? Markup() : markup(R"(<a href="{}">{}</a>)", url, text);
}

std::string Links::log_url(const engine::JobRecord& job) const {
  const fs::path log = run_.log_of(job);
  if (!is_file(log)) return {};
  if (folder_.empty()) return "file://" + http::percent_encode(log.native(), "/");
  return http::percent_encode(log.lexically_relative(folder_).native(), "/");
}

}  // namespace felloe::report::html
