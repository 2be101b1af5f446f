// One key of the pipeline file: its type, its help, and the words that tables of keys are written
// in.
#pragma once

#include "base/value.hpp"

namespace felloe::pipeline {

enum class Type {
  text,
  texts,  ///< One text or a list of them.
  script,
  flag,
  count,   ///< A whole number from `Key::min` up.
  number,  ///< Whole or decimal. It is kept as text, for `parse_number`.
  duration,
  durations,
  size,
  names,     ///< Names of steps, axes or profiles. They take no placeholders.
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
  /// For the tables in a map, the member that brings one into being. Without it, what [defaults]
  /// and profiles say of an entry reaches only the steps that have that entry.
  std::string_view anchor;

  const Key* member(std::string_view member_name) const;
};

using Keys = std::vector<Key>;

/// `key` with `Key::late` set in it and in all its members.
Key late(Key key);
Key map_of(std::string_view name, std::string_view help, Key values);
/// A count that may be 0.
Key from_zero(std::string_view name, std::string_view help);
Keys operator+(Keys a, const Keys& b);

/// `value` in the normal form of its key. Text that spells the right type is converted, since
/// params and axes often are text. Throws an Error that names `path` otherwise.
Value conform(const Key& key, std::string_view path, const Value& value);

/// "a duration such as "90s"", for messages.
std::string_view describe(Type type);

}  // namespace felloe::pipeline
