#include "pipeline/json_schema.hpp"

#include "pipeline/passes.hpp"

namespace felloe::pipeline {
namespace {

Value of_type(std::string_view name) { return Value::table({{"type", Value::List{name}}}); }

Value with(Value schema, std::string_view keyword, Value value) {
  schema.set(keyword, std::move(value));
  return schema;
}

/// For schemas of different types, to which no keyword is common. With `anyOf`, an editor would
/// mark every table around a mistake.
Value either(Value one, const Value& other) {
  Value types = one["type"];
  for (const Value& type : other["type"].items()) types.push(type);
  for (const auto& [keyword, value] : other.members()) one.set(keyword, value);
  return with(std::move(one), "type", std::move(types));
}

Value list_of(Value item) { return with(of_type("array"), "items", std::move(item)); }
Value map_of(Value item) {
  return with(of_type("object"), "additionalProperties", std::move(item));
}
Value one_or_more(const Value& item) { return either(item, list_of(item)); }
Value reference(std::string_view name) {
  return Value::table({{"$ref", "#/definitions/" + std::string(name)}});
}

Value string() { return of_type("string"); }
Value integer() { return of_type("integer"); }
Value scalar() { return either(either(string(), integer()), of_type("boolean")); }

/// A string with a placeholder in it, or else one of this form.
Value computed(std::string_view form = {}) {
  std::string pattern = R"(\{\{)";
  if (!form.empty()) pattern += R"(|^\s*()" + std::string(form) + R"()\s*$)";
  return with(string(), "pattern", pattern);
}

// Which units there are is left to felloe.
Value duration() { return computed(R"(([0-9.]+\s*[A-Za-z]+\s*)+|0)"); }
Value size() { return either(integer(), computed(R"([0-9.]+\s*[A-Za-z]*)")); }

/// Each action rules out the others.
Value one_action(const Strings& names) {
  Value rules;
  for (const std::string& action : names) {
    Value others;
    for (const std::string& other : names) {
      if (other != action) others.push(Value::table({{"required", Strings{other}}}));
    }
    rules.set(action, Value::table({{"not", Value::table({{"anyOf", others}})}}));
  }
  return rules;
}

class Writer {
 public:
  explicit Writer(const Schema& keys) : keys_(keys) {}

  Value document() && {
    const Value data = reference("data");
    const Value shapes = either(scalar(), either(list_of(data), map_of(reference("field"))));
    definitions_.set("data", shapes);
    definitions_.set("field", either(shapes, of_type("number")));
    Value schema = Value::table(
        {{"$schema", "http://json-schema.org/draft-07/schema#"}, {"title", "felloe.toml"}});
    const Value root = table(keys_.file);
    for (const auto& [name, value] : root.members()) schema.set(name, value);
    schema.set("required", Strings{"format"});
    schema.set("definitions", std::move(definitions_));
    return schema;
  }

 private:
  Value table(const Key& key) {
    Value properties = Value::table();
    for (const Key& member : key.members) {
      Value schema = member.type == Type::table ? shared(member) : shape(member);
      // Beside a $ref, draft 7 would ignore it.
      if (!schema["$ref"].is_null()) schema = Value::table({{"allOf", Value::List{schema}}});
      schema.set("description", member.help);
      properties.set(member.name, std::move(schema));
    }
    Value schema = map_of(false);
    schema.set("properties", std::move(properties));
    if (key.member("needs") != nullptr) {
      schema.set("dependencies", one_action(keys_.action_names()));
    }
    return schema;
  }

  /// Defaults, profiles, steps and overrides hold the same tables, which are written once.
  Value shared(const Key& key) {
    Value schema = shape(key);
    if (definitions_[key.name].is_null()) definitions_.set(key.name, schema);
    return definitions_[key.name] == schema ? reference(key.name) : schema;
  }

  Value shape(const Key& key) {
    if (key.shorthand) return either(table(key), shape({.type = *key.shorthand, .min = 0}));
    switch (key.type) {
      case Type::text:
      case Type::script:
        return string();
      case Type::texts:
        return either(may_be_off(key) ? either(string(), of_type("boolean")) : string(),
                      list_of(either(string(), integer())));
      case Type::names:
        return one_or_more(string());
      case Type::flag:
        return either(of_type("boolean"), computed());
      case Type::count:
        return either(with(integer(), "minimum", key.min), computed());
      case Type::number:
        return either(of_type("number"), computed("[-+.0-9eE]+"));
      case Type::duration:
        return duration();
      case Type::durations:
        return one_or_more(duration());
      case Type::size:
        return size();
      case Type::variable:
        return either(scalar(), table(key));
      case Type::define:
        return one_or_more(scalar());
      case Type::data:
        return reference("data");
      case Type::map:
        return either(map_of(shape(key.members.front())), computed());
      case Type::tables:
        return list_of(table(key));
      default:
        return table(key);
    }
  }

  const Schema& keys_;
  Value definitions_;
};

}  // namespace

Value json_schema(const Schema& schema) { return Writer(schema).document(); }

}  // namespace felloe::pipeline
