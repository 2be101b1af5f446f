#include "pipeline/json_schema.hpp"

namespace felloe::pipeline {
namespace {

Value of_type(Value names) { return Value::table({{"type", std::move(names)}}); }
Value any_of(Value::List schemas) { return Value::table({{"anyOf", std::move(schemas)}}); }
Value list_of(Value item) { return Value::table({{"type", "array"}, {"items", std::move(item)}}); }
Value map_of(Value item) {
  return Value::table({{"type", "object"}, {"additionalProperties", std::move(item)}});
}
Value matching(std::string_view pattern) {
  return Value::table({{"type", "string"}, {"pattern", pattern}});
}
Value reference(std::string_view name) {
  return Value::table({{"$ref", "#/definitions/" + std::string(name)}});
}

Value string() { return of_type("string"); }
Value scalar() { return of_type(Strings{"string", "integer", "boolean"}); }
Value or_placeholder(Value schema) { return any_of({std::move(schema), matching(R"(\{\{)")}); }
Value one_or_more(const Value& item) { return any_of({item, list_of(item)}); }

Value count_from(int min) { return Value::table({{"type", "integer"}, {"minimum", min}}); }

// Which units there are is left to felloe.
Value duration() { return or_placeholder(matching(R"(^\s*(0|([0-9.]+\s*[A-Za-z]+\s*)+)\s*$)")); }
Value size() {
  return or_placeholder(any_of({of_type("integer"), matching(R"(^\s*[0-9.]+\s*[A-Za-z]*\s*$)")}));
}

/// Each action rules out the others.
Value one_action() {
  Value rules;
  for (const std::string& action : action_names()) {
    Value others;
    for (const std::string& other : action_names()) {
      if (other != action) others.push(Value::table({{"required", Strings{other}}}));
    }
    rules.set(action, Value::table({{"not", any_of(others.items())}}));
  }
  return rules;
}

class Writer {
 public:
  Value document() && {
    const Value data = reference("data");
    definitions_.set("data", any_of({scalar(), list_of(data), map_of(data)}));
    Value schema = Value::table(
        {{"$schema", "http://json-schema.org/draft-07/schema#"}, {"title", "felloe.toml"}});
    const Value root = table(file_schema());
    for (const auto& [name, value] : root.members()) schema.set(name, value);
    schema.set("required", Strings{"format"});
    schema.set("definitions", std::move(definitions_));
    return schema;
  }

 private:
  Value table(const Key& key) {
    Value properties;
    for (const Key& member : key.members) {
      Value schema = member.type == Type::table ? shared(member) : shape(member);
      // Beside a $ref, draft 7 would ignore it.
      if (!schema["$ref"].is_null()) schema = Value::table({{"allOf", Value::List{schema}}});
      schema.set("description", member.help);
      properties.set(member.name, std::move(schema));
    }
    Value schema = map_of(false);
    schema.set("properties", std::move(properties));
    if (key.member("run") != nullptr) schema.set("dependencies", one_action());
    return schema;
  }

  /// Defaults, profiles, steps and overrides hold the same tables, which are written once.
  Value shared(const Key& key) {
    Value schema = shape(key);
    if (definitions_[key.name].is_null()) definitions_.set(key.name, schema);
    return definitions_[key.name] == schema ? reference(key.name) : schema;
  }

  Value shape(const Key& key) {
    if (key.shorthand) return any_of({table(key), shape({.type = *key.shorthand, .min = 0})});
    switch (key.type) {
      case Type::text:
      case Type::script:
        return string();
      case Type::texts:
        return any_of({string(), list_of(of_type(Strings{"string", "integer"}))});
      case Type::names:
        return one_or_more(string());
      case Type::flag:
        return or_placeholder(of_type("boolean"));
      case Type::count:
        return or_placeholder(count_from(key.min));
      case Type::duration:
        return duration();
      case Type::durations:
        return one_or_more(duration());
      case Type::size:
        return size();
      case Type::variable:
        return any_of({scalar(), table(key)});
      case Type::define:
        return one_or_more(scalar());
      case Type::data:
        return reference("data");
      case Type::map:
        return or_placeholder(map_of(shape(key.members.front())));
      case Type::tables:
        return list_of(table(key));
      default:
        return table(key);
    }
  }

  Value definitions_;
};

}  // namespace

Value json_schema() { return Writer().document(); }

}  // namespace felloe::pipeline
