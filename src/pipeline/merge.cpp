#include <list>

#include "pipeline/passes.hpp"

namespace felloe::pipeline {
namespace {

/// What one layer says of a key.
struct Claim {
  const Node* node;
  Layer::Origin origin;
};

using Claims = std::vector<Claim>;

/// A shorthand as the table that it stands for, which then merges as any other.
Value spelled_out(const Value& scalar) {
  if (scalar.is_integer()) return Value::table({{"min", scalar}, {"max", scalar}});
  return scalar == true ? Value::table() : scalar;
}

bool is_for_other_steps(const Value& entry, const Claims& claims, const Key& key) {
  const auto is_shared = [](const Claim& claim) { return claim.origin == Layer::Origin::shared; };
  return !key.anchor.empty() && entry[key.anchor].is_null() &&
         std::ranges::all_of(claims, is_shared);
}

class Merger {
 public:
  Merger(const Step& step, const Scope& scope, ErrorList& errors)
      : step_(step), scope_(scope), errors_(errors) {}

  /// Merges tables member by member, in the order in which the members first appear.
  Value merge_tables(const Claims& tables, const Key& key, const std::string& path) {
    std::vector<std::pair<std::string_view, Claims>> members;
    for (const auto& [table, origin] : tables) {
      for (const Node& child : table->children) {
        if (path.empty() && (!key.member(child.name) || !applies_to(step_, child, scope_.schema))) {
          continue;
        }
        auto known =
            std::ranges::find(members, child.name, [](const auto& entry) { return entry.first; });
        if (known == members.end()) known = members.insert(known, {child.name, {}});
        known->second.push_back({&child, origin});
      }
    }
    Value::Table merged;
    for (const auto& [name, claims] : members) {
      const std::string member_path = fmt::format("{}{}{}", path, path.empty() ? "" : ".", name);
      const Key* member = key.member(name);
      errors_.attempt(claims.back().node->span, [&] {
        if (!member) throw Error("unknown key '{}'", member_path);
        Value value = merge(claims, *member, member_path);
        if (value.is_null() || is_for_other_steps(value, claims, *member)) return;
        merged.push_back({std::string(name), std::move(value)});
      });
    }
    return merged;
  }

 private:
  /// Works from the last layer back, as far as earlier ones still matter.
  Value merge(const Claims& claims, const Key& key, const std::string& path) {
    Claims tables;
    for (auto [node, origin] : claims | std::views::reverse) {
      if (!node->is_table()) {
        Value value = resolve(*node);
        if (value.is_null() && origin == Layer::Origin::override) break;
        if (value.is_null()) continue;
        if (key.shorthand && !value.is_table()) value = spelled_out(conform(key, path, value));
        if (!value.is_table() || is_open_text(value) || key.members.empty()) {
          if (!tables.empty()) break;
          return typed(value, key, path);
        }
        node = &computed_.emplace_back(Node::from(node->name, value, node->span));
      }
      tables.insert(tables.begin(), {node, origin});
    }
    return tables.empty() ? Value() : merge_tables(tables, key, path);
  }

  Value resolve(const Node& node) const {
    if (node.is_table()) {
      Value table = Value::table();
      for (const Node& child : node.children) {
        if (Value value = resolve(child); !value.is_null()) table.set(child.name, std::move(value));
      }
      return table;
    }
    if (!node.is_list()) {
      return node.text.placeholders.empty() ? node.literal() : evaluate(node.text, scope_.known);
    }
    Value::List items;
    for (const Node& child : node.children) splice(items, resolve(child));
    return items;
  }

  Value typed(const Value& value, const Key& key, const std::string& path) const {
    if (!has_holes(value)) {
      Value conformed = conform(key, path, value);
      if (const auto* action = scope_.schema.action(step_.action)) {
        action->check_value(path, conformed);
      }
      return conformed;
    }
    conform(key, path, fill_holes(value, scope_.sample));
    return key.type == Type::texts && !value.is_list() ? Value(Value::List{value}) : value;
  }

  const Step& step_;
  const Scope& scope_;
  ErrorList& errors_;
  std::list<Node> computed_;  ///< Tables that came from placeholders.
};

}  // namespace

Value merge_layers(const Step& step, const Point& point, const Scope& scope, ErrorList& errors) {
  Claims tables;
  for (const Layer& layer : step.layers) {
    if (layer.when.holds(point)) tables.push_back({layer.table, layer.origin});
  }
  return Merger(step, scope, errors).merge_tables(tables, scope.schema.job, "");
}

}  // namespace felloe::pipeline
