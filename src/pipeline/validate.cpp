#include <set>

#include "pipeline/passes.hpp"
#include "pipeline/template/shell.hpp"

namespace felloe::pipeline {
namespace {

/// Whether a scalar is written as its key's type. `conform` is more lenient, for computed values.
bool is_written_as(Type type, const Value& scalar) {
  switch (type) {
    case Type::flag:
      return scalar.is_bool();
    case Type::count:
      return scalar.is_integer();
    case Type::number:
    case Type::size:
      return scalar.is_string() || scalar.is_integer();
    case Type::variable:
    case Type::define:
    case Type::data:
      return !scalar.is_null();
    default:
      return scalar.is_string();
  }
}

Error wrong_type(const Node& node, Type type, const std::string& path) {
  const Value value = node.literal();
  const std::string spelling = node.span.spelling();
  const bool is_time = type == Type::duration || type == Type::durations;
  if ((value.is_real() || value.is_integer()) && is_time) {
    return Error("'{}' needs a unit", path).hint(fmt::format(R"(write "{}s")", spelling));
  }
  if (value.is_real() && type != Type::count && type != Type::flag) {
    return Error("{} without quotes is a decimal number, and versions are strings", spelling)
        .hint(fmt::format(R"(write "{}")", spelling))
        .note("as a number, 3.10 cannot be told from 3.1");
  }
  std::string hint;
  if (value.is_string() && (type == Type::count || type == Type::flag)) hint = "remove the quotes";
  if (node.kind == Node::Kind::scalar && !value.is_string() && is_written_as(type, "")) {
    hint = fmt::format(R"(write "{}")", spelling);
  }
  return Error("'{}' must be {}, not {}", path, describe(type),
               value.is_null() ? "a date" : value.type_name())
      .hint(hint.empty() ? fmt::format("expected {}", describe(type)) : hint);
}

Error unknown_key(const Key& table, const std::string& path, const std::string& name) {
  const Strings known = collect(table.members, &Key::name);
  const std::string hint = suggestion(name, known);
  return Error("unknown key '{}'", path)
      .hint(hint)
      .fix(hint.empty() ? "the keys here are " + join(known, ", ") : "");
}

/// Like erase_if, but `faulty` may change the node. True if all were sound.
template <typename Faulty>
bool keep_sound(std::vector<Node>& nodes, Faulty faulty) {
  std::vector<Node> all = std::exchange(nodes, {});
  for (Node& node : all) {
    if (!faulty(node)) nodes.push_back(std::move(node));
  }
  return nodes.size() == all.size();
}

/// The names of all that is written under `node`, however deep.
void gather_names(const Node& node, std::set<std::string>& names) {
  for (const Node& child : node.children) {
    names.insert(child.name);
    gather_names(child, names);
  }
}

class Validator {
 public:
  explicit Validator(ErrorList& errors) : errors_(errors) {}

  /// False if the node has to go.
  bool check(Node& node, const Key& key, const std::string& path) {
    if (key.shorthand && node.kind == Node::Kind::scalar) {
      return check_shorthand(node, key, path);
    }
    bool sound = true;
    const Span& place = node.is_table() ? node.key_span : node.span;
    return errors_.attempt(place, [&] {
      if (node.is_table()) check_table(node, key, path);
      if (node.is_list()) sound = check_list(node, key, path);
      if (node.kind == Node::Kind::scalar) check_scalar(node, key, path);
    }) && sound;
  }

  /// Reports what could be judged only once the whole document had been seen.
  void finish(const Node& document) {
    for (const Doubt& decimal : decimals_) {
      if (!used_as_numbers_.contains(decimal.name)) errors_.add(decimal.span, decimal.error);
    }
    // The user's own configuration has no steps, and serves many projects.
    if (document.find("steps") == nullptr) return;
    for (const char* part : {"steps", "axes", "params"}) {
      if (const Node* node = document.find(part)) gather_names(*node, anchored_);
    }
    for (const Doubt& entry : adrift_) {
      if (!anchored_.contains(entry.name)) errors_.add(entry.span, entry.error);
    }
  }

 private:
  /// A mistake, unless its name turns up elsewhere.
  struct Doubt {
    std::string name;
    Span span;
    Error error;
  };

  void note_entry(const Node& entry, const Key& key, const std::string& path) {
    if (entry.find(key.anchor) != nullptr) anchored_.insert(entry.name);
    adrift_.push_back({entry.name, entry.key_span,
                       Error("no step has '{}'", path)
                           .fix(fmt::format("correct its name, or give it a `{}`", key.anchor))});
  }

  /// Turns a decimal into the text that was written, where it is no mistaken version: in a key that
  /// takes a number, or in an axis's field or a param that such a key takes its value from.
  void spell_decimal(Node& node, const Key& key, const std::string& path) {
    if (key.type == Type::data) {
      std::string name = path.starts_with("axes.") ? path.substr(path.find('.') + 1) : path;
      if (path.starts_with("params.")) name.erase(name.rfind('.'));
      decimals_.push_back({name, node.span, wrong_type(node, key.type, path)});
    }
    node.scalar = replace_all(node.span.spelling(), "_", "");
  }

  bool check_shorthand(Node& node, const Key& key, const std::string& path) {
    const bool is_plain_text = node.scalar.is_string() && !contains(node.scalar.string(), "{{");
    if (!is_plain_text || parse_int(node.scalar.string())) {
      return check(node, {.name = key.name, .type = *key.shorthand, .min = 0}, path);
    }
    errors_.add(node.span,
                Error("'{}' must be a table or {}, not a string", path, describe(*key.shorthand))
                    .hint(fmt::format("write {}.{} = {}", path, key.members.front().name,
                                      node.span.spelling())));
    return false;
  }

  void check_table(Node& node, const Key& key, const std::string& path) {
    const bool fits = key.type == Type::table || key.type == Type::map || key.type == Type::data ||
                      key.type == Type::variable;
    if (!fits) throw wrong_type(node, key.type, path);
    if (!key.anchor.empty()) note_entry(node, key, path);
    // Inside a step, a key is named as it is written there: `wheel.python`.
    const bool is_step = key.name.empty() && key.member("inputs") != nullptr;
    const std::string prefix = path.empty() || is_step ? "" : path + ".";
    keep_sound(node.children, [&](Node& child) {
      const Key* member = key.type == Type::data ? &key : key.member(child.name);
      if (!member) {
        errors_.add(child.key_span, unknown_key(key, prefix + child.name, child.name));
        return true;
      }
      // Most names end up in NAME=VALUE, but a test case may be called gemm[n=4].
      const bool is_ambiguous = contains(child.name, "=") && key.name != "xfail";
      if (child.name.empty() || child.name.starts_with('$') || is_ambiguous) {
        errors_.add(
            child.key_span,
            Error("'{}' cannot be a name", child.name).fix("use letters, digits and underscores"));
        return true;
      }
      if (check(child, *member, prefix + child.name)) return false;
      child = Node::from(child.name, {}, child.key_span);
      return key.type != Type::map || key.name == "when";
    });
  }

  bool check_list(Node& node, const Key& key, const std::string& path) {
    Key item{.name = key.name, .type = key.type};
    if (key.type == Type::tables) item = {.type = Type::table, .members = key.members};
    const bool fits = key.type == Type::texts || key.type == Type::names ||
                      key.type == Type::durations || key.type == Type::define ||
                      key.type == Type::data || key.type == Type::tables;
    if (!fits) throw wrong_type(node, key.type, path);
    // A list of cases or of choices may well be numbers.
    const auto faulty = [&](Node& child) {
      if (key.type == Type::texts && child.scalar.is_integer()) return false;
      if (!child.is_list() || key.type == Type::data) return !check(child, item, path);
      errors_.add(child.span,
                  Error("'{}' must be a flat list", path).hint("remove these brackets"));
      return true;
    };
    return keep_sound(node.children, faulty) || key.type != Type::data;
  }

  void check_scalar(Node& node, const Key& key, const std::string& path) {
    if (node.scalar.is_real() && (key.type == Type::number || key.type == Type::data)) {
      spell_decimal(node, key, path);
    }
    if (node.scalar.is_string() && key.type != Type::names && key.name != "help") {
      parse_placeholders(node, key);
      // Tables come from placeholders only where their keys are the user's own.
      const bool may_be_computed = key.type != Type::table && key.type != Type::tables;
      if (!node.text.placeholders.empty() && may_be_computed) return;
    }
    if (node.scalar == false && may_be_off(key)) return;
    const bool is_container =
        key.type == Type::table || key.type == Type::map || key.type == Type::tables;
    if (is_container || node.scalar.is_real() || !is_written_as(key.type, node.scalar)) {
      throw wrong_type(node, key.type, path);
    }
    conform(key, path, node.scalar);
  }

  void parse_placeholders(Node& node, const Key& key) {
    try {
      node.text = parse_template(node.scalar.string());
    } catch (Error& error) {
      throw std::move(error).at(node.span.find("{{").location());
    }
    for (const Placeholder& placeholder : node.text.placeholders) {
      if (key.type == Type::number) used_as_numbers_.insert(placeholder.name());
    }
    if (node.text.placeholders.empty()) {
      node.scalar = node.text.literals.front();
    } else if (key.type == Type::script) {
      for (const auto& [index, error] : place_in_shell(node.text)) {
        errors_.add(node.span_of(index), error);
      }
    }
  }

  ErrorList& errors_;
  std::vector<Doubt> decimals_;  ///< By the placeholders that stand for them.
  std::set<std::string> used_as_numbers_;
  std::vector<Doubt> adrift_;  ///< Entries that need an anchor; see Key::anchor.
  std::set<std::string> anchored_;
};

}  // namespace

void validate(Node& document, const Key& schema, ErrorList& errors) {
  Validator validator(errors);
  validator.check(document, schema, "");
  validator.finish(document);
}

}  // namespace felloe::pipeline
