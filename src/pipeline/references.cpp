// Checks what a pipeline's steps refer to: placeholders' names, `needs`, and the order these give.
#include <map>

#include "pipeline/passes.hpp"

namespace felloe::pipeline {
namespace {

/// A step's mention of another.
struct Edge {
  std::size_t to;
  const Node* node;
  std::optional<std::size_t> placeholder;

  Span span() const { return placeholder ? node->span_of(*placeholder) : node->span; }
};

/// Where a placeholder stands.
struct Place {
  const Step* step = nullptr;  ///< None in a shared layer, which any axis may reach.
  std::string path;
  bool late = false;
};

class NameChecker {
 public:
  NameChecker(const Pipeline& pipeline, ErrorList& errors) : pipeline_(pipeline), errors_(errors) {
    for (const Step& step : pipeline.steps) {
      step_index_.emplace(step.name, step_names_.size());
      step_names_.push_back(step.name);
    }
  }

  /// Checks one member of a layer, and adds the steps that it mentions to `edges`.
  void check_member(const Node& member, const Step* step, std::vector<Edge>& edges) {
    const Key* key = pipeline_.schema->job.member(member.name);
    if (!key) return;
    if (!is_one_of(member.name, {"needs", "after"})) {
      walk(member, *key, {step, member.name}, edges);
      return;
    }
    for (const Node* item : member.items()) {
      errors_.attempt(item->span,
                      [&] { edges.push_back({index_of(item->scalar.string()), item}); });
    }
  }

  /// Params and axes end up in job ids and records, too.
  void refuse_secrets_in(const Node& node) {
    for (const Node& child : node.children) refuse_secrets_in(child);
    if (node.name == "env") {
      for (const Node* item : node.items()) {
        if (item->scalar.is_string()) {
          errors_.attempt(item->span, [&] { refuse_secret({"env", item->scalar.string()}); });
        }
      }
    }
    for (const Placeholder& placeholder : node.text.placeholders) {
      errors_.attempt(node.span, [&] { refuse_secret(placeholder.path); });
    }
  }

 private:
  void walk(const Node& node, const Key& key, Place place, std::vector<Edge>& edges) {
    place.late = key.late &&
                 (key.type == Type::text || key.type == Type::texts || key.type == Type::script ||
                  key.type == Type::variable || key.type == Type::define);
    for (const Node& child : node.children) {
      if (node.is_list()) walk(child, key, place, edges);
      if (node.is_table()) {
        walk(child, key.type == Type::data ? key : *key.member(child.name),
             {place.step, place.path + "." + child.name}, edges);
      }
    }
    for (std::size_t at = 0; at < node.text.placeholders.size(); ++at) {
      const Strings& path = node.text.placeholders[at].path;
      try {
        if (!path.empty()) check_name(path, place);
        if (!path.empty() && path[0] == "steps") edges.push_back({index_of(path[1]), &node, at});
      } catch (const Error& error) {
        errors_.add(node.span_of(at), error);
      }
    }
  }

  void check_name(const Strings& path, const Place& place) const {
    const std::string name = join(path, ".");
    if (path[0] == "params" || path[0] == "env") {
      setting_at(path, pipeline_.params, pipeline_.env);
      refuse_secret(path);
      return;
    }
    if (const auto axis = std::ranges::find(pipeline_.axes, path[0], &Axis::name);
        axis != pipeline_.axes.end()) {
      check_axis(*axis, path, place);
      return;
    }

    const auto& of_actions = pipeline_.schema->placeholders;
    if (path[0] == "steps") {
      check_step_field(path);
    } else if (const auto own = of_actions.find(name); own != of_actions.end()) {
      if (place.path != own->second) throw Error("'{}' exists only in {}", name, own->second);
    } else if (!is_one_of(name, {"out", "work", "job.cpus", "job.cpus-per-rank", "job.gpus",
                                 "job.ranks"})) {
      throw unknown_placeholder(name);
    }
    if (!place.late) {
      throw Error("'{}' cannot decide '{}'", name, place.path)
          .hint("this is known only once jobs run")
          .fix("use a param or an axis");
    }
  }

  static void check_axis(const Axis& axis, const Strings& path, const Place& place) {
    if (place.step != nullptr && !contains(place.step->each, &axis)) {
      throw Error("the step '{}' does not run over the axis '{}'", place.step->name, axis.name)
          .hint(fmt::format(R"(add "{}" to its `each`)", axis.name));
    }
    if (path.size() > 1) axis.require_field(path[1]);
  }

  void check_step_field(const Strings& path) const {
    const std::string field = path.size() > 2 ? path[2] : "";
    if (path.size() > 1 && pipeline_.steps[index_of(path[1])].action.empty() && errors_.empty()) {
      throw Error("the step '{}' has no action, so it has no outputs", path[1])
          .fix("name one of the steps that it groups");
    }
    Strings fields{"out", "files", "log"};
    for (const ActionType* action : pipeline_.schema->actions) {
      append(fields, action->outputs);
      if (!contains(action->outputs, field) || !errors_.empty()) continue;
      const Strings& own =
          pipeline_.schema->action(pipeline_.steps[index_of(path[1])].action)->outputs;
      if (contains(own, field)) continue;
      throw Error("the step '{}' has no {}", path[1], field)
          .hint(fmt::format("only a step with the `{}` action has", action->key.name));
    }
    const bool plain = contains(fields, field);
    if ((plain && path.size() == 3) || (field == "values" && path.size() == 4)) return;
    const std::string fix = fmt::format("write steps.NAME.{} or .values.NAME", join(fields, ", ."));
    fields.emplace_back("values");
    throw Error("unknown placeholder '{}'", join(path, "."))
        .hint(plain || field == "values" ? "" : suggestion(field, fields))
        .fix(fix);
  }

  void refuse_secret(const Strings& path) const {
    if (path.size() != 2 || path[0] != "env" || !pipeline_.secrets.contains(path[1])) return;
    throw Error("{} is a secret, and this would store it", path[1])
        .fix(fmt::format(R"(read it in the script, as "${}")", path[1]));
  }

  Error unknown_placeholder(const std::string& name) const {
    Strings known{"out", "work", "job.cpus", "job.cpus-per-rank", "job.gpus", "job.ranks"};
    for (const auto& own : pipeline_.schema->placeholders) known.push_back(own.first);
    for (const Axis& axis : pipeline_.axes) known.push_back(axis.name);
    for (const Param& param : pipeline_.params) known.push_back("params." + param.name);
    for (const std::string& step : step_names_) known.push_back("steps." + step + ".out");
    std::string hint = suggestion(name, known);
    if (hint.empty()) hint = suggestion("params." + name, known);
    if (hint.empty()) hint = suggestion(name.substr(0, name.find('.')), known);
    return Error("unknown placeholder '{}'", name)
        .hint(hint)
        .fix(hint.empty()
                 ? "use an axis, params.NAME, env.NAME, steps.NAME.out, out, work or job.cpus"
                 : "");
  }

  std::size_t index_of(const std::string& step) const {
    const auto found = step_index_.find(step);
    if (found != step_index_.end()) return found->second;
    throw Error("unknown step '{}'", step).hint(suggestion(step, step_names_));
  }

  const Pipeline& pipeline_;
  ErrorList& errors_;
  Strings step_names_;
  std::map<std::string, std::size_t> step_index_;
};

/// Depth-first, without recursion: a chain of steps may be as long as the file allows.
std::vector<std::size_t> sort_steps(const std::vector<Step>& steps,
                                    const std::vector<std::vector<Edge>>& edges,
                                    ErrorList& errors) {
  enum class Mark { fresh, open, done };
  std::vector<Mark> marks(steps.size(), Mark::fresh);
  std::vector<std::size_t> next_edge(steps.size());
  std::vector<std::size_t> order;
  for (std::size_t root = 0; root < steps.size(); ++root) {
    if (marks[root] != Mark::fresh) continue;
    for (std::vector<std::size_t> trail{root}; !trail.empty();) {
      const std::size_t step = trail.back();
      marks[step] = Mark::open;
      if (next_edge[step] == edges[step].size()) {
        marks[step] = Mark::done;
        order.push_back(step);
        trail.pop_back();
        continue;
      }
      const Edge& edge = edges[step][next_edge[step]++];
      if (marks[edge.to] == Mark::fresh) trail.push_back(edge.to);
      if (marks[edge.to] != Mark::open) continue;
      std::string cycle;
      for (auto at = std::ranges::find(trail, edge.to); at != trail.end(); ++at) {
        cycle += steps[*at].name + " -> ";
      }
      errors.add(edge.span(), Error("these steps form a cycle: {}{}", cycle, steps[edge.to].name)
                                  .hint("remove one of these dependencies"));
    }
  }
  return order;
}

}  // namespace

bool applies_to(const Step& step, const Node& member, const Schema& schema) {
  return member.name == step.action || schema.action(member.name) == nullptr;
}

void check_references(Pipeline& pipeline, const std::vector<const Node*>& shared,
                      ErrorList& errors) {
  NameChecker checker(pipeline, errors);
  for (const std::string_view key : {"params", "axes"}) {
    for (const Node& node : pipeline.documents.front()->children_of(key)) {
      checker.refuse_secrets_in(node);
    }
  }
  std::vector<Edge> unused;
  for (const Node* table : shared) {
    for (const Node& member : table->children) checker.check_member(member, nullptr, unused);
  }
  std::vector<std::vector<Edge>> edges;
  for (const Step& step : pipeline.steps) {
    std::vector<Edge>& mentions = edges.emplace_back();
    for (const Layer& layer : step.layers) {
      const Step* owner = layer.origin == Layer::Origin::shared ? nullptr : &step;
      for (const Node& member : layer.table->children) {
        if (applies_to(step, member, *pipeline.schema)) {
          checker.check_member(member, owner, mentions);
        }
      }
    }
  }
  std::vector<Step> sorted;
  for (const std::size_t index : sort_steps(pipeline.steps, edges, errors)) {
    sorted.push_back(std::move(pipeline.steps[index]));
  }
  pipeline.steps = std::move(sorted);
}

}  // namespace felloe::pipeline
