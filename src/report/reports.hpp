// A run's reports, for people and for CI.
#pragma once

#include <span>

#include "report/survey.hpp"

namespace felloe::report {

// Each is defined in the file of its name.
std::string html_report(const Survey& survey);
std::string json_report(const Survey& survey);
std::string junit_report(const Survey& survey);
std::string markdown_report(const Survey& survey);

struct Format {
  std::string_view name;
  std::string_view file;
  std::string (*render)(const Survey&);
};

/// The page comes first.
std::span<const Format> formats();

/// Writes a file of each format into each folder, which is made if need be. Other files there are
/// left alone.
void write_reports(const Survey& survey, const std::vector<fs::path>& folders);
/// Removes those files. A folder that cannot be written is reported when they are.
void remove_reports(const fs::path& folder);

}  // namespace felloe::report
