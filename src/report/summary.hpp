// A run as text.
#pragma once

#include "base/terminal.hpp"
#include "engine/records.hpp"

namespace felloe::report {

Colour colour_of(engine::State state);

/// "3 succeeded, 1 failed"
std::string state_counts(const engine::RunRecord& run);

struct JobRow {
  std::string name;
  engine::State state;
  std::string time;
  std::string note;
  std::string batch_job;         ///< "1207 on n1, n2"
  const engine::JobRecord* job;  ///< Null if the row stands for several.
};

/// In a large run, the jobs of a step that ended alike share a row, unless they failed.
std::vector<JobRow> job_rows(const engine::RunRecord& run);

/// Whether a table of the jobs needs a column for their batch ids.
bool used_batch(const engine::RunRecord& run);
/// "n1, n2", or for many "n1 and 15 more".
std::string some_hosts(const Strings& hosts);

/// A table of `job_rows`, the logs of the jobs that failed, and a last line with the verdict. If
/// the terminal is live, it keeps within its width.
std::string summary(const engine::RunRecord& run, bool colour,
                    const Terminal& terminal = stderr_terminal());

/// Each job of a dry run with its commands.
std::string command_listing(const engine::RunRecord& run, bool colour);

}  // namespace felloe::report
