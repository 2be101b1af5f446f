// Every key of the pipeline file, as one table.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/value.hpp"

namespace felloe::pipeline {

enum class Type {
  text,
  texts,  ///< One text or a list of them.
  script,
  flag,
  count,  ///< A whole number from `Key::min` up.
  duration,
  durations,
  size,
  names,     ///< Of steps, axes or profiles. They take no placeholders.
  variable,  ///< A scalar, or `{ prepend, append }`.
  define,    ///< A scalar or a list of them.
  data,      ///< Anything but decimals and dates.
  table,     ///< With the keys in `Key::members`.
  map,       ///< With any keys; `Key::members` has one item, for the values.
  tables,    ///< A list of tables.
};

struct Key {
  std::string_view name;
  Type type;
  std::string_view help;
  std::vector<Key> members;
  /// May hold values that exist only once jobs run, such as `out`. Members inherit it.
  bool late = false;
  int min = 1;
  /// For a table, the scalar that may stand for it: a flag turns it on or off, and a count is its
  /// `min` and `max`.
  std::optional<Type> shorthand;

  const Key* member(std::string_view member_name) const;
};

/// The project's pipeline file.
const Key& file_schema();
/// The user's own configuration file.
const Key& config_schema();
/// A step, less the keys that decide which jobs it makes.
const Key& job_schema();

/// The names of the keys that are actions.
const Strings& action_names();

/// `value` in the normal form of its key. Text that spells the right type is converted, since
/// params and axes often are text. Throws an Error that names `path` otherwise.
Value conform(const Key& key, std::string_view path, const Value& value);

/// "a duration such as "90s"", for messages.
std::string_view describe(Type type);

}  // namespace felloe::pipeline
