#include "actions/test/case_values.hpp"

namespace felloe::actions {
namespace {

std::string file_of_job(const Context& context) {
  return get_env("FELLOE_VALUES", context.env).value_or("/dev/null");
}

/// Gives each NAME=VALUE line to `take`, and returns the others, which the worker will refuse.
std::string read_values(const fs::path& file,
                        const std::function<void(std::string_view, std::string_view)>& take) {
  const std::string text = read_text_if_exists(file).value_or("");
  std::string malformed;
  for (const std::string_view line : lines(text)) {
    if (const auto pair = split_once(line, '=')) {
      take(trim(pair->first), pair->second);
    } else if (!trim(line).empty()) {
      malformed.append(line) += '\n';
    }
  }
  return malformed;
}

}  // namespace

Value take_values(const Context& context, const fs::path& file) {
  Value values;
  const std::string malformed = read_values(
      file, [&](std::string_view name, std::string_view value) { values.set(name, value); });
  if (!malformed.empty()) File::append_to(file_of_job(context)).write(malformed);
  remove_tree(file);
  return values;
}

void merge_values(Context& context, const CaseResults& results) {
  // For each name, its values and a case that wrote each.
  std::map<std::string, std::map<std::string, std::string>> written;
  // Cases that share a process have only the job's file.
  std::string text =
      read_values(file_of_job(context), [&](std::string_view name, std::string_view value) {
        written[std::string(name)].emplace(value, "");
      });
  for (const CaseResult& result : results.cases) {
    for (const auto& [name, value] : result.last().values.members()) {
      written[name].emplace(value.string(), " by " + result.name);
    }
  }
  if (written.empty()) return;
  for (const auto& [name, values] : written) {
    if (values.size() == 1) {
      text += fmt::format("{}={}\n", name, values.begin()->first);
      continue;
    }
    const Strings all =
        collect(values, [](const auto& one) { return "'" + one.first + "'" + one.second; });
    context.warn({.message = fmt::format("its cases wrote different values of {} to "
                                         "$FELLOE_VALUES, so the job has none: {}",
                                         name, some_of(all, ", ")),
                  .fix = "give each case a name of its own, or record a figure with test.metrics"});
  }
  write_file(file_of_job(context), text);
}

}  // namespace felloe::actions
