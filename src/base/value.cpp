#include "base/value.hpp"

#include <array>

#include "base/error.hpp"

namespace felloe {

Value::Value() = default;
Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value& Value::operator=(const Value& other) = default;
Value& Value::operator=(Value&& other) noexcept = default;
Value::~Value() = default;

Value::Value(double number) : data_(number) {}
Value::Value(std::string text) : data_(std::move(text)) {}
Value::Value(std::string_view text) : data_(std::string(text)) {}
Value::Value(const char* text) : data_(std::string(text)) {}
Value::Value(const std::filesystem::path& path) : data_(path.string()) {}
Value::Value(const Strings& items) : data_(List(items.begin(), items.end())) {}
Value::Value(List items) : data_(std::move(items)) {}
Value::Value(Table members) : data_(std::move(members)) {}
Value Value::table(std::initializer_list<Member> members) { return Table(members); }

std::string_view Value::type_name() const {
  constexpr std::array names{"nothing",  "a boolean", "an integer", "a decimal number",
                             "a string", "a list",    "a table"};
  return names.at(data_.index());
}

template <typename Type>
const Type& Value::get(std::string_view wanted) const {
  if (const auto* held = std::get_if<Type>(&data_)) return *held;
  throw Error("expected {}, found {}", wanted, type_name());
}

bool Value::boolean() const { return get<bool>("a boolean"); }
std::int64_t Value::integer() const { return get<std::int64_t>("an integer"); }
const std::string& Value::string() const { return get<std::string>("a string"); }

double Value::real() const {
  return is_integer() ? static_cast<double>(integer()) : get<double>("a number");
}

const Value::List& Value::items() const {
  static const List none;
  return is_null() ? none : get<List>("a list");
}

const Value::Table& Value::members() const {
  static const Table none;
  return is_null() ? none : get<Table>("a table");
}

Strings Value::strings() const { return collect(items(), &Value::string); }

const Value& Value::operator[](std::string_view name) const {
  static const Value none;
  if (!is_table()) return none;
  const auto found = std::ranges::find(members(), name, &Member::name);
  return found == members().end() ? none : found->value;
}

void Value::set(std::string_view name, Value value) {
  if (is_null()) data_ = Table();
  auto& table = std::get<Table>(data_);
  const auto found = std::ranges::find(table, name, &Member::name);
  if (found == table.end()) {
    table.push_back({std::string(name), std::move(value)});
  } else {
    found->value = std::move(value);
  }
}

void Value::push(Value item) {
  if (is_null()) data_ = List();
  std::get<List>(data_).push_back(std::move(item));
}

bool Value::operator==(const Value& other) const { return data_ == other.data_; }

Value map_strings(const Value& value,
                  const std::function<std::string(const std::string&)>& change) {
  if (value.is_string()) return change(value.string());
  if (value.is_list()) {
    Value::List items;
    items.reserve(value.items().size());
    for (const Value& item : value.items()) items.push_back(map_strings(item, change));
    return items;
  }
  if (!value.is_table()) return value;
  Value::Table members;
  for (const auto& [name, member] : value.members()) {
    members.push_back({name, map_strings(member, change)});
  }
  return members;
}

}  // namespace felloe
