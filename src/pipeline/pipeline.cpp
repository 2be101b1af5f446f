#include "pipeline/pipeline.hpp"

#include "base/secrets/known.hpp"
#include "pipeline/passes.hpp"

namespace felloe::pipeline {
namespace {

constexpr int format = 1;

/// A newer format may have changed any key, so nothing else is said about such a file.
void refuse_other_formats(const Node& document) {
  const Node* given = document.find("format");
  if (given == nullptr || !given->scalar.is_integer() || given->scalar == format) return;
  throw Error("this felloe reads format {}, not {}", format, given->scalar.integer())
      .at(given->span.location())
      .fix("upgrade felloe")
      .usage();
}

std::string help_of(const Node& table) {
  const Node* help = table.find("help");
  return help ? help->scalar.string() : "";
}

class Loader {
 public:
  Loader(const Request& request, const Schema& schema)
      : request_(request), schema_(schema), pipeline_{.schema = &schema} {}

  Pipeline load() && {
    read_documents();
    check_names();
    read_matrix();
    check_positionals();
    read_options();
    for (const Node& step : file().children_of("steps")) read_step(step);
    for (const Node* table : shared_tables()) collect_secret_names(*table);
    check_references(pipeline_, shared_tables(), errors_);
    errors_.throw_if_any();
    return std::move(pipeline_);
  }

  Outline outline() && {
    read_documents();
    check_names();
    errors_.throw_if_any();
    Outline outline{.help = help_of(file()), .params = read_params()};
    for (const Node& step : file().children_of("steps")) {
      outline.steps.push_back({step.name, help_of(step)});
    }
    return outline;
  }

 private:
  const Node& file() const { return *pipeline_.documents.front(); }

  void read_documents() {
    note_secrets(request_.env);
    note_secrets("", request_.settings);
    const fs::path path = fs::absolute(request_.file);
    if (!request_.text && !is_file(path)) {
      throw Error("there is no pipeline file {}", request_.file.string())
          .fix("write one with `felloe init`, or name another with -f")
          .usage();
    }
    pipeline_.project = fs::canonical(path.parent_path());
    pipeline_.file_name = path.filename();
    pipeline_.env = request_.env;
    pipeline_.recipe = request_.recipe;
    add_document(
        request_.text ? parse_document(pipeline_.file_name, *request_.text) : read_document(path),
        schema_.file);
    if (request_.user_config && is_file(*request_.user_config)) {
      add_document(read_document(*request_.user_config), schema_.config);
    }
    if (!file().find("format") && errors_.empty()) {
      errors_.add(file().key_span,
                  Error("the file does not say its format").hint("begin it with format = 1"));
    }
  }

  void add_document(Node parsed, const Key& schema) {
    auto document = std::make_unique<Node>(std::move(parsed));
    note_secrets("", document->literal());
    refuse_other_formats(*document);
    validate(*document, schema, errors_);
    pipeline_.documents.push_back(std::move(document));
  }

  void check_names() {
    Strings taken{"params", "env", "steps", "job", "out", "work"};
    for (const auto& [name, key] : schema_.placeholders) taken.push_back(name);
    for (const std::string_view key : {"params", "axes", "steps", "profiles"}) {
      if (const Node* table = file().find(key); table && !table->is_table()) {
        errors_.add(table->span, Error("'{}' must be a table", key));
      }
      for (const Node& entry : file().children_of(key)) {
        if (!is_name(entry.name)) {
          errors_.add(
              entry.key_span,
              Error("'{}' cannot be a name", entry.name).hint("use letters, digits, - and _"));
        } else if (key == "axes" && contains(taken, entry.name)) {
          errors_.add(
              entry.key_span,
              Error("'{}' is a placeholder of felloe's own", entry.name).hint("rename the axis"));
        }
      }
    }
  }

  std::vector<Param> read_params() {
    const ParamSources sources{request_.flags, request_.settings, request_.env, pipeline_.project,
                               fs::current_path()};
    return bind_params(file().children_of("params"), sources, errors_);
  }

  void check_positionals() {
    const Strings steps = collect(file().children_of("steps"), &Node::name);
    for (const Param& param : pipeline_.params) {
      if (param.positional.empty() || contains(steps, param.positional)) continue;
      errors_.add(param.span, Error("'{}' is the argument of the unknown step '{}'", param.name,
                                    param.positional)
                                  .hint(suggestion(param.positional, steps)));
    }
  }

  void read_matrix() {
    pipeline_.params = read_params();
    for (const Param& param : pipeline_.params) note_secrets(param.name, param.value);
    const bool params_missing = std::ranges::any_of(pipeline_.params, &Param::is_missing);
    for (const Node& definition : file().children_of("axes")) {
      Axis& axis = pipeline_.axes.emplace_back(Axis{.name = definition.name});
      if (params_missing || definition.literal().is_null()) continue;
      errors_.attempt(definition.span,
                      [&] { axis = make_axis(definition, pipeline_.params, pipeline_.env); });
    }
    if (const Node* exclude = file().find("exclude")) {
      for (const Node* table : exclude->items()) {
        pipeline_.excludes.push_back(condition(table));
        if (table->children.empty()) {
          errors_.add(table->span, Error("an empty [[exclude]] would match every job"));
        }
      }
    }
  }

  Condition condition(const Node* table) {
    return table ? Condition(*table, pipeline_.axes, pipeline_.params, pipeline_.env, errors_)
                 : Condition();
  }

  /// The pipeline file's value of an option, else the user's.
  Value option(std::string_view name) {
    Value value;
    for (const auto& document : pipeline_.documents) {
      const Node* options = document->find("options");
      const Node* node = options ? options->find(name) : nullptr;
      if (!node || !value.is_null()) continue;
      errors_.attempt(node->span, [&] {
        const Value written = resolve_data(*node, pipeline_.params, pipeline_.env);
        if (!written.is_null()) {
          value = conform(*schema_.config.member("options")->member(name), name, written);
        }
      });
    }
    return value;
  }

  void read_options() {
    if (const Value jobs = option("jobs"); !jobs.is_null()) pipeline_.options.jobs = jobs.integer();
    pipeline_.options.keep_going = option("keep-going").boolean_or(false);
    pipeline_.options.detach = option("detach").boolean_or(false);
    pipeline_.options.verbose = option("verbose").boolean_or(false);
    pipeline_.options.gpus = option("gpus").strings();
    pipeline_.options.remote_cache = option("remote-cache").string_or("");
    pipeline_.options.remote_cache_mode = option("remote-cache-mode").string_or("");
    pipeline_.options.report_dir = option("report-dir").string_or("");
    if (std::string folder = option("history").string_or(""); !folder.empty()) {
      if (folder.starts_with("~/")) {
        folder.replace(0, 1, get_env("HOME", pipeline_.env).value_or("~"));
      }
      pipeline_.options.history = absolute_in(pipeline_.project, folder);
    }
    pipeline_.options.on_finish = option("on-finish").string_or("");
    for (const auto& document : pipeline_.documents) {
      for (const Node& profile : document->children_of("profiles")) {
        if (!contains(pipeline_.profiles, profile.name)) {
          pipeline_.profiles.push_back(profile.name);
        }
      }
    }
    if (const Node* defaults = file().find("defaults")) {
      shared_.push_back({defaults, Layer::Origin::shared});
    }
    for (const std::string& name :
         request_.profiles.empty() ? option("profile").strings() : request_.profiles) {
      choose_profile(name);
    }
  }

  /// A profile in both files merges, and the user's own wins: it knows their machine.
  void choose_profile(const std::string& name) {
    const Strings& known = pipeline_.profiles;
    if (!contains(known, name)) {
      errors_.add({}, Error("unknown profile '{}'", name)
                          .hint(suggestion(name, known))
                          .fix(known.empty() ? "declare it as [profiles." + name + "]"
                                             : "the profiles are " + join(known, ", ")));
    }
    for (const auto& document : pipeline_.documents) {
      for (const Node& profile : document->children_of("profiles")) {
        if (profile.name == name) shared_.push_back({&profile, Layer::Origin::shared});
      }
    }
  }

  /// The user's other profiles may be meant for other projects, with other params.
  std::vector<const Node*> shared_tables() const {
    auto tables = collect<std::vector<const Node*>>(shared_, &Layer::table);
    for (const Node& profile : file().children_of("profiles")) tables.push_back(&profile);
    return tables;
  }

  void read_step(const Node& node) {
    Step step{.name = node.name,
              .help = help_of(node),
              .when = condition(node.find("when")),
              .layers = shared_,
              .node = &node};
    if (const Node* each = node.find("each")) {
      for (const Node* item : each->items()) {
        errors_.attempt(item->span, [&] { add_axis(step, *item); });
      }
    }
    step.layers.push_back({&node, Layer::Origin::step});
    for (const Node& table : node.children_of("override")) {
      if (!table.find("when")) {
        errors_.add(
            table.span,
            Error("an override needs a `when`").fix("add one, or move its keys into the step"));
      }
      step.layers.push_back({&table, Layer::Origin::override, condition(table.find("when"))});
    }
    check_tested_axes(step, step.when);
    for (const Layer& layer : step.layers) {
      if (layer.origin == Layer::Origin::shared) continue;
      check_tested_axes(step, layer.when);
      take_action(step, *layer.table);
      collect_secret_names(*layer.table);
    }
    // After a fault, the action may be what was taken out.
    if (step.action.empty() && errors_.empty()) refuse_idle_keys(step);
    pipeline_.steps.push_back(std::move(step));
  }

  void add_axis(Step& step, const Node& item) const {
    const std::string& name = item.scalar.string();
    const auto axis = std::ranges::find(pipeline_.axes, name, &Axis::name);
    if (axis == pipeline_.axes.end()) {
      const Strings known = collect(pipeline_.axes, &Axis::name);
      throw Error("unknown axis '{}'", name)
          .hint(suggestion(name, known))
          .fix("declare it under [axes]");
    }
    if (contains(step.each, &*axis)) {
      throw Error("`each` names '{}' twice", name).hint("remove this");
    }
    step.each.push_back(&*axis);
  }

  void check_tested_axes(const Step& step, const Condition& when) {
    for (const Condition::Test& test : when.tests()) {
      if (test.path.empty() || contains(step.each, test.path[0], &Axis::name)) {
        continue;
      }
      errors_.add(test.span,
                  Error("the step '{}' does not run over the axis '{}'", step.name, test.path[0])
                      .hint(fmt::format(R"(add "{}" to its `each`)", test.path[0])));
    }
  }

  void collect_secret_names(const Node& table) {
    const Node* secrets = table.find("secrets");
    if (!secrets) return;
    for (const Node* item : secrets->items()) {
      if (item->scalar.is_string()) pipeline_.secrets.insert(item->scalar.string());
    }
  }

  void refuse_idle_keys(const Step& step) {
    for (const Layer& layer : step.layers) {
      if (layer.origin == Layer::Origin::shared) continue;
      for (const Node& member : layer.table->children) {
        if (is_one_of(member.name, {"default", "each", "help", "needs", "override", "when"})) {
          continue;
        }
        errors_.add(
            member.key_span,
            Error("'{}' does nothing in the step '{}', which has no action", member.name, step.name)
                .hint("add an action, or move this to the steps that it groups"));
      }
    }
  }

  void take_action(Step& step, const Node& table) {
    for (const Node& member : table.children) {
      if (applies_to(step, member, schema_)) continue;
      if (step.action.empty()) {
        step.action = member.name;
        continue;
      }
      errors_.add(member.key_span, Error("the step '{}' has two actions, '{}' and '{}'", step.name,
                                         step.action, member.name)
                                       .hint("move this to a step of its own"));
    }
  }

  const Request& request_;
  const Schema& schema_;
  Pipeline pipeline_;
  ErrorList errors_;
  std::vector<Layer> shared_;
};

}  // namespace

Pipeline load_pipeline(const Request& request, const Schema& schema) {
  return Loader(request, schema).load();
}

Outline outline_pipeline(const Request& request, const Schema& schema) {
  return Loader(request, schema).outline();
}

std::optional<fs::path> find_pipeline_file(fs::path folder) {
  for (;; folder = folder.parent_path()) {
    if (is_file(folder / "felloe.toml")) return folder / "felloe.toml";
    if (!folder.has_relative_path()) return std::nullopt;
  }
}

}  // namespace felloe::pipeline
