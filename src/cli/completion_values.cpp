// An option's values, known by the word that its help shows for them: STEP, DIR, AXIS=VALUE.
#include <algorithm>

#include "cli/completion.hpp"
#include "cli/project.hpp"
#include "engine/journal.hpp"
#include "report/reports.hpp"

namespace felloe::cli {
namespace {

using pipeline::Pipeline;

Candidates plain(const Strings& words, std::string_view prefix = {}) {
  Candidates found;
  for (const std::string& word : words) found.push_back({std::string(prefix) + word});
  return found;
}

/// Job ids would crowd out the steps, so they are offered once their bracket is typed.
Candidates steps(const Pipeline& file, std::string_view typed) {
  Candidates found;
  if (contains(typed, "[")) {
    for (const pipeline::Job& job : plan_of(file).jobs) found.push_back({job.id});
  } else {
    for (const pipeline::Step& step : file.steps) found.push_back({step.name, step.help});
  }
  return found;
}

Candidates settings(const Pipeline& file, std::string_view typed) {
  Candidates found;
  for (const pipeline::Param& param : file.params) {
    const std::string prefix = param.name + "=";
    if (typed.starts_with(prefix)) {
      return plain(param.type == "bool" ? Strings{"true", "false"} : param.choices, prefix);
    }
    found.push_back({prefix, param.help});
  }
  return found;
}

Candidates axis_values(const Pipeline& file, std::string_view typed) {
  Candidates found;
  for (const pipeline::Axis& axis : file.axes) {
    if (typed.starts_with(axis.name + "=")) {
      return plain(axis.labels, typed.substr(0, typed.find_last_of("=,") + 1));
    }
    found.push_back({axis.name + "="});
  }
  return found;
}

Candidates report_formats() {
  Candidates found;
  for (const report::Format& format : report::formats())
    found.push_back({std::string(format.name)});
  return found;
}

Candidates from_project(const Option& option, const Arguments& arguments, std::string_view typed) {
  const std::string& value = option.value;
  if (value == "STEP" || contains(value, "JOB")) return steps(load_pipeline(arguments), typed);
  if (value == "NAME=VALUE") return settings(load_pipeline(arguments), typed);
  if (value == "AXIS=VALUE") return axis_values(load_pipeline(arguments), typed);
  if (option.names == "--profile") return plain(load_pipeline(arguments).profiles);
  if (value == "RUN") return {{engine::latest_run(project_folder(arguments)), "The latest run"}};
  return {};
}

}  // namespace

Completion complete_value(const Option& option, const Arguments& arguments,
                          std::string_view typed) {
  if (!option.choices.empty()) return {plain(option.choices)};
  if (option.names == "--format") return {report_formats()};
  if (option.value.starts_with("DIR")) return {.paths = Completion::Paths::folders};
  if (is_one_of(option.value, {"FILE", "WHEEL", "LIB", "EXE", "FROM=TO"})) {
    return {.paths = Completion::Paths::files};
  }
  try {
    return {from_project(option, arguments, typed)};
  } catch (const Error&) {
    return {};
  }
}

}  // namespace felloe::cli
