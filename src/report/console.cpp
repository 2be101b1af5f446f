#include "report/console.hpp"

#include <algorithm>

#include "base/file.hpp"
#include "report/summary.hpp"

namespace felloe::report {

using engine::JobRecord;
using engine::RunRecord;
using engine::State;

Console::Console()
    : ticker_([this](const std::stop_token& stop) {
        std::condition_variable_any never;
        std::unique_lock lock(mutex_);
        while (!never.wait_for(lock, stop, Duration(100), [&] { return stop.stop_requested(); })) {
          refresh();
        }
      }) {}

Console::~Console() {
  ticker_ = {};
  total_ = 0;
  refresh();
}

void Console::begun(const RunRecord& run) {
  const std::scoped_lock lock(mutex_);
  total_ = run.jobs.size();
  unwritten_ += fmt::format("run {}: {}\n", run.id, counted(total_, "job"));
}

void Console::started(const RunRecord& run, const JobRecord& job, const std::string& why) {
  const std::scoped_lock lock(mutex_);
  running_[job.id] = {Clock::now(), run.log_of(job)};
  if (job.attempts > 1) {
    unwritten_ += event_line("retrying", Colour::yellow, job.id, why);
  } else if (!terminal_.live || !why.empty()) {
    unwritten_ += event_line("started", Colour::dim, job.id, why);
  }
}

void Console::ended(const RunRecord& run, const JobRecord& job, const Error* error) {
  const std::scoped_lock lock(mutex_);
  running_.erase(job.id);
  ++ended_;
  const bool is_news = job.attempts > 0 || job.state == State::failed ||
                       (job.state == State::cached && !terminal_.live);
  if (!is_news) return;
  unwritten_ += event_line(state_name(job.state), colour_of(job.state), job.id,
                           job.attempts > 0 ? format_duration(job.time) : "");
  if (error) unwritten_ += failure_report(run.log_of(job), *error);
}

void Console::warned(const Diagnostic& warning) {
  const std::scoped_lock lock(mutex_);
  unwritten_ += render(warning, Severity::warning, terminal_.colour);
}

std::string Console::event_line(std::string_view word, Colour colour, const std::string& id,
                                const std::string& detail) const {
  return fmt::format("[{:>{}}/{}] {} {}{}\n", ended_, std::to_string(total_).size(), total_,
                     paint(fmt::format("{:<9}", word), colour, terminal_.colour), printable(id),
                     detail.empty() ? "" : " (" + printable(detail) + ")");
}

std::string Console::failure_report(const fs::path& log, const Error& error) const {
  constexpr std::size_t shown_lines = 30;
  // The log ends with the error itself, unless it could not be written.
  const std::string plain = render(error);
  const auto own = lines(plain);
  Strings tail = log_tail(log, shown_lines + own.size());
  if (tail.size() >= own.size() && tail.back().ends_with(own.back())) {
    tail.resize(tail.size() - own.size() + 1);
    if (tail.back().ends_with(own.front())) {
      tail.back().resize(tail.back().size() - own.front().size());
    }
    if (tail.back().empty()) tail.pop_back();
  }
  std::string text;
  for (const std::string& line : tail) {
    text += fmt::format("{} {}\n", paint("  |", Colour::dim, terminal_.colour), line);
  }
  return text + render(error, terminal_.colour) +
         fmt::format("  log: {}\n", printable(log.native()));
}

void Console::refresh() {
  std::string text = board_height_ > 0 ? fmt::format("\r\x1b[{}A\x1b[J", board_height_) : "";
  text += std::exchange(unwritten_, {});
  const Strings rows = terminal_.live && total_ > 0 ? board(stderr_terminal()) : Strings();
  // With wrapping off, a row is one line however wide its characters are.
  if (!rows.empty()) text += "\x1b[?7l" + join(rows, "\n") + "\n\x1b[?7h";
  board_height_ = rows.size();
  say(text);
}

Strings Console::board(const Terminal& terminal) const {
  constexpr std::size_t bar_width = 24;
  const std::size_t filled = bar_width * ended_ / total_;
  Strings rows{fmt::format("[{}{}] {}/{} done, {} running, {}", std::string(filled, '='),
                           std::string(bar_width - filled, ' '), ended_, total_, running_.size(),
                           format_duration(elapsed_since(began_)))};
  for (const auto& [id, job] : running_) {
    if (static_cast<int>(rows.size()) + 2 >= terminal.rows) break;
    const std::string label =
        fmt::format("  {:>6}  {}  ", format_duration(elapsed_since(job.since)),
                    printable(replace_all(id, "\n", " ")));
    const std::size_t room =
        std::max(0, terminal.columns - 1 - static_cast<int>(code_point_count(label)));
    const std::string last = replace_all(join(log_tail(job.log, 1), ""), "\t", " ");
    rows.push_back(label +
                   paint(code_point_slice(trim(last), 0, room), Colour::dim, terminal.colour));
  }
  return rows;
}

}  // namespace felloe::report
