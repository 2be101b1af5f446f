#pragma once

#include <mutex>

#include "actions/action.hpp"

namespace felloe::actions {

/// The last lines of a long text.
std::string tail_of(std::string_view text);

/// What one attempt at a case prints, on its way into the job's log.
class CaseLog {
 public:
  /// With a `hold` file, the output waits there until `finish`, so that cases which run side by
  /// side are logged one after the other.
  CaseLog(Context& context, const std::optional<fs::path>& hold);

  /// A line of felloe's own.
  void remark(std::string_view line);
  /// The command's output.
  void write(std::string_view bytes);
  /// Forgets the output so far. With `keeps_all`, `text` has all that follows.
  void start_run(bool keeps_all);
  const std::string& text() const { return recent_; }
  /// The last lines of the case's output.
  std::string tail() const { return tail_of(recent_); }
  /// `order` is shared by the cases of a job.
  void finish(std::mutex& order);

 private:
  void pass_on(std::string_view bytes);

  Context& context_;
  std::optional<File> held_;
  std::string recent_;
  bool keeps_all_ = false;
  bool is_within_line_ = false;
};

}  // namespace felloe::actions
