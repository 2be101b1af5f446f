// A run as text and as JSON.
#pragma once

#include "base/terminal.hpp"
#include "engine/records.hpp"

namespace felloe::report {

Colour colour_of(engine::State state);

/// "3 succeeded, 1 failed"
std::string state_counts(const engine::RunRecord& run);

/// A table of the jobs, the logs of those that failed, and a last line with the verdict. In a
/// large run, the jobs of a step that ended alike share a row, unless they failed.
std::string summary(const engine::RunRecord& run, bool colour);

/// Each job of a dry run with its commands.
std::string command_listing(const engine::RunRecord& run, bool colour);

Value to_value(const engine::RunRecord& run);

/// The last lines of a log as a terminal would have shown them, without control sequences. None
/// if it cannot be read.
Strings log_tail(const std::filesystem::path& log, std::size_t count);

}  // namespace felloe::report
