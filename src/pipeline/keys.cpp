#include "pipeline/keys.hpp"

#include "base/error.hpp"
#include "base/number.hpp"
#include "base/units.hpp"
#include "pipeline/template/filters.hpp"

namespace felloe::pipeline {
namespace {

using enum Type;

Value conform_count(const Key& key, std::string_view path, const Value& value) {
  constexpr int most = 1'000'000;
  const auto number = parse_int(to_text(value));
  if (!number) return {};
  if (*number < key.min || *number > most) {
    throw Error("'{}' must be from {} to {}, not {}", path, key.min, most, *number);
  }
  return *number;
}

bool is_scalar(const Value& value) {
  return value.is_string() || value.is_integer() || value.is_bool();
}

Value conform_tables(const Key& key, std::string_view path, const Value& list) {
  Value::List items;
  for (const Value& item : list.items()) {
    Value& conformed = items.emplace_back(Value::table());
    for (const auto& [name, value] : item.members()) {
      conformed.set(name, conform(*key.member(name), fmt::format("{}.{}", path, name), value));
    }
  }
  return items;
}

/// Null if `value` does not fit.
Value try_conform(const Key& key, std::string_view path, const Value& value) {
  if (key.type == data) return value;
  if (key.type == tables) return value.is_list() ? conform_tables(key, path, value) : Value();
  if (value.is_list()) {
    if (!std::ranges::all_of(value.items(), is_scalar)) return {};
    const Strings items = to_texts(value);
    const auto is_duration = [](const std::string& item) {
      return parse_duration(item).has_value();
    };
    const bool fits = key.type == texts || key.type == names || key.type == define ||
                      (key.type == durations && std::ranges::all_of(items, is_duration));
    return fits ? Value(items) : Value();
  }
  if (!is_scalar(value)) return {};
  const std::string spelled = to_text(value);
  switch (key.type) {
    case text:
    case script:
    case variable:
      return spelled;
    case define:
      return value;
    case texts:
    case names:
    case durations:
      return try_conform(key, path, Strings{spelled});
    case count:
      return conform_count(key, path, value);
    case number:
      return parse_number(spelled) ? Value(spelled) : Value();
    case flag:
      return spelled == "true" || spelled == "false" ? Value(spelled == "true") : Value();
    case duration:
      return parse_duration(spelled) > Duration::zero() ? value : Value();
    case size:
      return parse_size(spelled) ? Value(spelled) : Value();

    default:
      return {};
  }
}

}  // namespace

const Key* Key::member(std::string_view member_name) const {
  if (type == map) return &members.front();
  const auto found = std::ranges::find(members, member_name, &Key::name);
  return found == members.end() ? nullptr : &*found;
}

Key late(Key key) {
  key.late = true;
  for (Key& member : key.members) member = late(std::move(member));
  return key;
}

Key map_of(std::string_view name, std::string_view help, Key values) {
  return {name, map, help, {std::move(values)}};
}

Key from_zero(std::string_view name, std::string_view help) {
  return {.name = name, .type = count, .help = help, .min = 0};
}

Keys operator+(Keys a, const Keys& b) {
  append(a, b);
  return a;
}

Value conform(const Key& key, std::string_view path, const Value& value) {
  if (key.shorthand) return conform({.type = *key.shorthand, .min = 0}, path, value);
  Value result = try_conform(key, path, value);
  if (!result.is_null()) return result;
  const std::string found =
      is_scalar(value) ? fmt::format("'{}'", to_text(value)) : std::string(value.type_name());
  const bool wants_text = key.type == text || key.type == variable;
  throw Error("'{}' must be {}, not {}", path, describe(key.type), found)
      .fix(wants_text && value.is_list()
               ? "make one text of it with | join(' '), or pick an item with | first"
               : "");
}

std::string_view describe(Type type) {
  switch (type) {
    case text:
    case script:
      return "a string";
    case texts:
    case names:
      return "a list of strings";
    case flag:
      return "true or false";
    case count:
      return "a whole number";
    case number:
      return "a number";
    case duration:
      return R"(a duration above zero, such as "90s" or "2h")";
    case durations:
      return R"(a list of durations such as ["10s", "1m"])";
    case size:
      return R"(a size such as "100MB" or "2GiB")";
    case variable:
      return "a string, or a table with `prepend` or `append`";
    case define:
      return "a string, a number, a boolean or a list";
    case table:
    case map:
      return "a table";
    case tables:
      return "a list of tables, each opened by [[double brackets]]";

    default:
      return "a string, a whole number, a boolean, a list or a table";
  }
}

}  // namespace felloe::pipeline
