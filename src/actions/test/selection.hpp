// Which of a suite's cases a job runs.
#pragma once

#include <set>

#include "actions/action.hpp"
#include "actions/test/case.hpp"

namespace felloe::actions {

/// The files that match the globs of one of the action's keys.
Strings matching_files(const Context& context, std::string_view key);

/// Whether `name` is `pattern`, in which `*` stands for any text. Nothing else is special, since
/// names of tests are full of brackets.
bool matches_name(std::string_view pattern, std::string_view name);

/// What `test.exclude` leaves out.
class Exclusions {
 public:
  explicit Exclusions(const Context& context);
  bool has(const std::string& name) const;

 private:
  std::set<std::string> names_;
  Strings patterns_;
};

/// Those of `offered` that the step's keys leave, with their fixtures. Without `named`, all are
/// asked for. A name that matches none of them becomes a case that fails.
Cases select_cases(const Context& context, Cases offered, const std::optional<Strings>& named);

/// Those of `cases` that have these names, with their fixtures and their needs.
Cases with_prerequisites(Cases cases, const Strings& names);

}  // namespace felloe::actions
