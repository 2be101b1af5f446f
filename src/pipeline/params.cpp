#include "pipeline/params.hpp"

#include <algorithm>
#include <map>

#include "pipeline/filters.hpp"
#include "pipeline/holes.hpp"
#include "pipeline/validate.hpp"

namespace felloe::pipeline {
namespace {

Strings names_of(const std::vector<Param>& params) {
  Strings names;
  for (const Param& param : params) names.push_back(param.name);
  return names;
}

std::string type_of(const Node& declaration, const Value& fallback) {
  const Node* type = declaration.find("type");
  if (!type) {
    if (fallback.is_list()) return "list";
    if (fallback.is_table()) return "table";
    if (fallback.is_integer()) return "int";
    return fallback.is_bool() ? "bool" : "string";
  }
  const Strings types{"string", "int", "bool", "path", "list", "table"};
  const std::string& name = type->scalar.string();
  if (name == "ini") throw not_built("a param of type 'ini'").at(type->span.location());
  if (std::ranges::count(types, name) > 0) return name;
  throw Error("unknown type '{}'", name)
      .at(type->span.location())
      .hint(suggestion(name, types))
      .fix("use one of " + join(types, ", "));
}

Strings comma_separated(std::string_view text) {
  Strings items;
  for (const std::string& item : split(replace_all(text, "\n", ","), ',')) {
    if (!trim(item).empty()) items.emplace_back(trim(item));
  }
  return items;
}

bool parse_bool(const Param& param, const std::string& text) {
  const std::string word = lower_case(trim(text));
  if (is_one_of(word, {"true", "yes", "on", "1"})) return true;
  if (is_one_of(word, {"false", "no", "off", "0"})) return false;
  throw Error("the param '{}' takes true or false, not '{}'", param.name, text);
}

Value parse_table(const Param& param, const std::string& text) {
  Value table = Value::table();
  for (const std::string& item : comma_separated(text)) {
    const auto pair = split_once(item, '=');
    if (!pair || pair->first.empty() || item.starts_with('$')) {
      throw Error("the param '{}' takes KEY=VALUE pairs, not '{}'", param.name, item);
    }
    table.set(pair->first, pair->second);
  }
  return table;
}

/// Text from outside the file as a value of the param's type.
Value parse_as(const Param& param, const std::string& text, const fs::path& base) {
  if (param.type == "list") return comma_separated(text);
  if (param.type == "table") return parse_table(param, text);
  if (param.type == "bool") return parse_bool(param, text);
  if (param.type == "path") {
    if (text.empty()) return {};
    const auto home = get_env("HOME");
    return absolute_in(base, text.starts_with("~/") && home ? *home + text.substr(1) : text);
  }
  if (param.type == "string") return text;
  if (const auto number = parse_int(trim(text))) return *number;
  throw Error("the param '{}' takes a whole number, not '{}'", param.name, text);
}

void check_choices(const Param& param, const Value& value) {
  if (param.choices.empty()) return;
  for (const std::string& text : to_texts(value)) {
    if (std::ranges::count(param.choices, text) > 0) continue;
    throw Error("'{}' is not a choice of the param '{}'", text, param.name)
        .hint(suggestion(text, param.choices))
        .fix("use one of " + join(param.choices, ", "));
  }
}

Value typed_default(const Param& param, const Value& written, const fs::path& project) {
  if (written.is_null()) return written;
  if (!written.is_list() && !written.is_table()) return parse_as(param, to_text(written), project);
  if (param.type == (written.is_list() ? "list" : "table")) return written;
  throw Error("the param '{}' has the type {}, but its default is {}", param.name, param.type,
              written.type_name())
      .fix("remove `type`, or change the default");
}

class Binder {
 public:
  Binder(const ParamSources& sources, Faults& faults) : sources_(sources), faults_(faults) {
    for (const std::string& setting : sources.settings) {
      if (const auto pair = split_once(setting, '=')) {
        settings_[std::string(pair->first)] = pair->second;
      } else {
        faults.add({}, Error("--set takes NAME=VALUE, not '{}'", setting));
      }
    }
  }

  void bind(const Node& declaration) {
    Param param{.name = declaration.name, .span = declaration.key_span};
    const bool sound = faults_.attempt(declaration.key_span, [&] {
      declare(param, declaration);
      if (auto given = from_outside(param, declaration)) param.value = std::move(*given);
      check_choices(param, param.value);
    });
    // Left unset, it would be reported again wherever it is used.
    if (!sound && param.value.is_null()) param.value = "";
    settings_.erase(param.name);
    params_.push_back(std::move(param));
  }

  std::vector<Param> finish() && {
    const Strings known = names_of(params_);
    for (const auto& [name, text] : settings_) {
      faults_.add({}, Error("--set names the unknown param '{}'", name)
                          .hint(suggestion(name, known))
                          .fix(known.empty() ? "declare it under [params]"
                                             : "the params are " + join(known, ", ")));
    }
    return std::move(params_);
  }

 private:
  Value member(const Node& declaration, std::string_view key) const {
    const Node* node = declaration.find(key);
    return node ? resolve_data(*node, params_, sources_.env) : Value();
  }

  void declare(Param& param, const Node& declaration) const {
    const Value fallback = member(declaration, "default");
    param.help = member(declaration, "help").string_or("");
    param.choices = to_texts(member(declaration, "choices"));
    param.type = type_of(declaration, fallback);
    param.required =
        declaration.find("default") == nullptr && member(declaration, "optional") != true;
    param.value = typed_default(param, fallback, sources_.project);
    check_choices(param, param.value);
  }

  std::optional<Value> from_outside(const Param& param, const Node& declaration) const {
    if (const auto set = settings_.find(param.name); set != settings_.end()) {
      return parse_as(param, set->second, sources_.cwd);
    }
    for (const std::string& variable : to_texts(member(declaration, "env"))) {
      if (const auto text = get_env(variable, sources_.env)) {
        return while_doing("reading $" + variable,
                           [&] { return parse_as(param, *text, sources_.cwd); });
      }
    }
    const Value file = member(declaration, "default-file");
    const auto text =
        file.is_null() ? std::nullopt : read_file_if_exists(sources_.project / to_text(file));
    if (!text) return std::nullopt;
    return parse_as(param, std::string(trim(without_bom(*text))), sources_.project);
  }

  const ParamSources& sources_;
  Faults& faults_;
  std::map<std::string, std::string> settings_;
  std::vector<Param> params_;
};

}  // namespace

std::vector<Param> bind_params(const std::vector<Node>& declared, const ParamSources& sources,
                               Faults& faults) {
  Binder binder(sources, faults);
  for (const Node& declaration : declared) binder.bind(declaration);
  return std::move(binder).finish();
}

Value setting_at(const Strings& path, const std::vector<Param>& params, const Environment& env) {
  if (path.size() == 2 && path[0] == "env") {
    const auto found = env.find(path[1]);
    return found == env.end() ? Value() : Value(found->second);
  }
  if (path.size() < 2 || path[0] != "params") {
    throw Error("unknown placeholder '{}'", join(path, "."))
        .hint("expected params.NAME or env.NAME");
  }
  const auto param = std::ranges::find(params, path[1], &Param::name);
  if (param == params.end()) {
    throw Error("unknown param '{}'", path[1])
        .hint(suggestion(path[1], names_of(params)))
        .fix("declare it under [params]; a param can use only earlier ones");
  }
  if (path.size() > 2 && param->type != "table") {
    throw Error("the param '{}' is no table, so it has no field '{}'", path[1], path[2]);
  }
  const Value* value = &param->value;
  for (std::size_t at = 2; at < path.size(); ++at) value = &(*value)[path[at]];
  return *value;
}

Value resolve_data(const Node& node, const std::vector<Param>& params, const Environment& env) {
  if (node.kind == Node::Kind::scalar) {
    if (node.text.placeholders.empty()) return node.scalar;
    try {
      return evaluate(node.text,
                      [&](const Strings& path) { return setting_at(path, params, env); });
    } catch (Error& error) {
      throw std::move(error).at(node.span.location());
    }
  }
  Value::List items;
  Value::Table members;
  for (const Node& child : node.children) {
    Value value = resolve_data(child, params, env);
    if (node.is_list()) {
      splice(items, std::move(value));
    } else if (!value.is_null()) {
      members.push_back({child.name, std::move(value)});
    }
  }
  return node.is_list() ? Value(std::move(items)) : Value(std::move(members));
}

}  // namespace felloe::pipeline
