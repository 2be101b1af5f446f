// A run's reports, for people and for CI.
#pragma once

#include <span>

#include "report/run_summary.hpp"

namespace felloe::report {

// Each is defined in the file of its name.
std::string html_report(const RunSummary& summary, const fs::path& folder);
std::string json_report(const RunSummary& summary);
std::string junit_report(const RunSummary& summary);
std::string markdown_report(const RunSummary& summary);

struct Format {
  std::string_view name;
  std::string_view file;
  /// Links lead from `folder`, where the report will lie. They are absolute if that is empty.
  std::string (*render)(const RunSummary&, const fs::path& folder);
};

/// The page comes first.
std::span<const Format> formats();

/// Writes a file of each format into each folder, which is made if need be. A user's file of the
/// same name is displaced, and other files are left alone. Afterwards it throws an Error if the
/// summary is damaged.
void write_reports(const RunSummary& summary, const std::vector<fs::path>& folders);
/// Removes the reports that are as felloe wrote them. A folder that cannot be written is reported
/// when they are next written.
void remove_reports(const fs::path& folder);

}  // namespace felloe::report
