#include "actions/wheel_additions.hpp"

#include <algorithm>

#include "pipeline/schema.hpp"

namespace felloe::actions {
namespace {

using enum pipeline::Type;

constexpr std::string_view example = R"(write { from = "libnuma.so", to = "mypackage/lib/" })";

Value field(const Value& table, std::string_view name, pipeline::Type type) {
  if (table[name].is_null()) return {};
  return pipeline::conform({.name = name, .type = type}, fmt::format("wheel.add.{}", name),
                           table[name]);
}

void read_table(const Value& table, std::vector<wheel::Addition>& additions) {
  const Strings known{"from", "to", "search", "optional"};
  for (const Member& member : table.members()) {
    if (std::ranges::count(known, member.name) > 0) continue;
    throw Error("unknown key 'wheel.add.{}'", member.name)
        .hint(suggestion(member.name, known))
        .fix("use from, to, search and optional");
  }
  if (table["from"].is_null() || table["to"].is_null()) {
    throw Error("each item of 'wheel.add' needs `from` and `to`").fix(std::string(example));
  }
  const Strings search = field(table, "search", texts).strings();
  for (const std::string& from : field(table, "from", texts).strings()) {
    additions.push_back({from,
                         field(table, "to", text).string(),
                         {search.begin(), search.end()},
                         field(table, "optional", flag).boolean_or(false)});
    wheel::require_valid(additions.back());
  }
}

}  // namespace

std::vector<wheel::Addition> read_additions(const Value& value, const fs::path& project) {
  std::vector<wheel::Addition> additions;
  for (const Value& item :
       value.is_list() || value.is_null() ? value.items() : Value::List{value}) {
    if (item.is_table()) {
      read_table(item, additions);
    } else if (item.is_string()) {
      additions.push_back(wheel::parse_addition(item.string()));
    } else {
      throw Error("an item of 'wheel.add' is {}", item.type_name()).fix(std::string(example));
    }
  }
  for (wheel::Addition& addition : additions) {
    if (!addition.is_searched_for()) addition.from = absolute_in(project, addition.from);
    for (fs::path& folder : addition.search) folder = absolute_in(project, folder);
  }
  return additions;
}

}  // namespace felloe::actions
