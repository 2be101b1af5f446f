#include "actions/test/selection.hpp"

#include <unordered_map>

#include "base/glob.hpp"

namespace felloe::actions {
namespace {

using Chosen = std::vector<bool>;
using Positions = std::unordered_map<std::string_view, std::size_t>;

Positions positions_of(const Cases& cases) {
  Positions positions(cases.size());
  for (std::size_t at = 0; at < cases.size(); ++at) positions.emplace(cases[at].name, at);
  return positions;
}

/// The chosen cases, and all that can be reached from them through `links`.
Cases closure(Cases cases, Chosen chosen, std::initializer_list<Strings Case::*> links) {
  if (!contains(chosen, false)) return cases;
  const Positions positions = positions_of(cases);
  std::vector<std::size_t> open;
  for (std::size_t at = 0; at < cases.size(); ++at) {
    if (chosen[at]) open.push_back(at);
  }
  for (std::size_t next = 0; next < open.size(); ++next) {
    for (const auto link : links) {
      for (const std::string& name : cases[open[next]].*link) {
        const auto found = positions.find(name);
        if (found == positions.end() || chosen[found->second]) continue;
        chosen[found->second] = true;
        open.push_back(found->second);
      }
    }
  }
  std::ranges::sort(open);
  return collect<Cases>(open, [&](std::size_t at) { return std::move(cases[at]); });
}

/// Marks the cases that `name` stands for; false if there are none.
bool choose(const std::string& name, const Cases& cases, const Positions& positions,
            Chosen& chosen) {
  if (const auto exact = positions.find(name); exact != positions.end()) {
    chosen[exact->second] = true;
    return true;
  }
  bool any = false;
  for (std::size_t at = 0; at < cases.size(); ++at) {
    if (!matches_name(name, cases[at].name)) continue;
    chosen[at] = true;
    any = true;
  }
  return any;
}

Case missing_case(const std::string& name, const Cases& offered) {
  const std::string hint = suggestion(name, collect(offered, &Case::name));
  return {.name = name,
          .fault = "is no test of the suite" + (hint.empty() ? "" : " (" + hint + ")")};
}

bool has_label(const Case& one, const std::vector<Regex>& patterns) {
  return std::ranges::any_of(patterns, [&](const Regex& pattern) {
    return std::ranges::any_of(
        one.labels, [&](const std::string& label) { return pattern.find(label).has_value(); });
  });
}

}  // namespace

Strings matching_files(const Context& context, std::string_view key) {
  const fs::path& cwd = context.paths.cwd;
  Strings files;
  for (const std::string& pattern : context.settings[key].strings()) {
    for (const fs::path file : expand_glob(cwd, pattern, is_hidden)) {
      files.push_back(pattern.starts_with('/') ? file : file.lexically_relative(cwd));
    }
  }
  return files;
}

bool matches_name(std::string_view pattern, std::string_view name) {
  if (!contains(pattern, "*")) return pattern == name;
  std::string glob;
  for (const char c : pattern) {
    if (c == '\\' || c == '[' || c == '?') glob += '\\';
    glob += c;
  }
  return matches_glob(glob, name);
}

Exclusions::Exclusions(const Context& context) {
  const Strings given = context.settings["exclude"].strings();
  // Among the files of `test.command`, a star stops at a slash.
  if (context.settings["ctest"].is_null() && context.settings["gtest"].is_null()) {
    for (std::string& file : matching_files(context, "exclude")) names_.insert(std::move(file));
    names_.insert(given.begin(), given.end());
  } else {
    patterns_ = given;
  }
}

bool Exclusions::has(const std::string& name) const {
  return names_.contains(name) || std::ranges::any_of(patterns_, [&](const std::string& pattern) {
           return matches_name(pattern, name);
         });
}

Cases select_cases(const Context& context, Cases offered, const std::optional<Strings>& named) {
  const Exclusions exclusions(context);
  Chosen chosen(offered.size(), !named);
  Cases missing;
  if (named) {
    const Positions positions = positions_of(offered);
    for (const std::string& name : *named) {
      if (choose(name, offered, positions, chosen) || exclusions.has(name)) continue;
      if (!contains(missing, name, &Case::name)) missing.push_back(missing_case(name, offered));
    }
  }
  const auto wanted = regexes(context.settings["labels"].strings());
  const auto unwanted = regexes(context.settings["exclude-labels"].strings());
  for (std::size_t at = 0; at < offered.size(); ++at) {
    Case& one = offered[at];
    chosen[at] = chosen[at] && !exclusions.has(one.name) && !has_label(one, unwanted) &&
                 (wanted.empty() || has_label(one, wanted));
    one.is_aside |= !chosen[at];
  }
  Cases cases = closure(std::move(offered), std::move(chosen), {&Case::setups, &Case::cleanups});
  append(cases, missing);
  return cases;
}

Cases with_prerequisites(Cases cases, const Strings& names) {
  const std::set<std::string_view> wanted(names.begin(), names.end());
  auto chosen = collect<Chosen>(cases, [&](const Case& one) { return wanted.contains(one.name); });
  return closure(std::move(cases), std::move(chosen),
                 {&Case::setups, &Case::cleanups, &Case::needs});
}

}  // namespace felloe::actions
