#include "pipeline/plan.hpp"

#include <set>
#include <unordered_set>

#include "base/glob.hpp"
#include "base/hash.hpp"
#include "base/json.hpp"
#include "base/secrets/known.hpp"
#include "pipeline/limits.hpp"
#include "pipeline/lock_file.hpp"
#include "pipeline/passes.hpp"
#include "pipeline/test_gates.hpp"

namespace felloe::pipeline {
namespace {

Error needs_value(const Pipeline& pipeline, const Param& param) {
  const std::string absent =
      param.default_file.empty() ? "" : fmt::format(", since there is no {}", param.default_file);
  if (pipeline.recipe.empty()) {
    return Error("the param '{}' needs a value{}", param.name, absent)
        .at(param.span.location())
        .hint(param.help)
        .fix(fmt::format("pass --set {}=VALUE", param.name));
  }
  Error error = param.positional.empty()
                    ? Error("--{} is required{}", param.name, absent)
                    : Error("the step '{}' needs its argument '{}'", param.positional, param.name);
  return std::move(error).hint(param.help).fix("see " + pipeline.overview_command());
}

void require_params(const Pipeline& pipeline) {
  ErrorList errors;
  for (const Param& param : pipeline.params) {
    if (param.is_missing()) errors.add({}, needs_value(pipeline, param));
  }
  errors.throw_if_any();
}

/// Judged before any job is made, and before `when` and excludes.
void refuse_too_many_jobs(const Pipeline& pipeline) {
  std::size_t total = 0;
  for (const Step& step : pipeline.steps) {
    std::size_t count = 1;
    for (const Axis* axis : step.each) {
      count = std::min(count * axis->values.size(), limits::jobs + 1);
    }
    total += count;
    if (total <= limits::jobs) continue;
    throw Error("with the step '{}', the pipeline passes the limit of {} jobs", step.name,
                limits::jobs)
        .at(step.node->key_span.location())
        .fix("use fewer axes or values")
        .usage();
  }
}

/// Every combination of the axes, the last changing fastest.
std::vector<Point> points_of(const Step& step) {
  std::vector<Point> points(1);
  for (const Axis* axis : step.each) {
    if (!axis->values.empty()) continue;
    if (!step.when.holds({})) return {};
    // An unset variable in CI must not make the tests vanish.
    throw Error("the axis '{}' has no values, so the step '{}' would do nothing", axis->name,
                step.name)
        .at(step.node->key_span.location())
        .fix("give it a value, or turn the step off with `when`")
        .usage();
  }
  for (const Axis* axis : step.each) {
    for (const Point& prefix : std::exchange(points, {})) {
      for (std::size_t index = 0; index < axis->values.size(); ++index) {
        points.emplace_back(prefix).push_back({axis, index});
      }
    }
  }
  return points;
}

/// Turns `spare-cpus` into `cpus`, which wins if it is set too.
void settle_cpus(Job& job) {
  const Value& spare = job.keys["spare-cpus"];
  if (spare.is_null() || job.spec.cpus || job.is_batch()) return;
  job.spec.cpus = std::max<std::int64_t>(1, usable_cpus() - spare.integer());
  job.keys.set("cpus", *job.spec.cpus);
}

class Planner {
 public:
  explicit Planner(const Pipeline& pipeline)
      : pipeline_(pipeline),

        plan_{pipeline.project, pipeline.file_name, pipeline.secrets} {}

  Plan plan() && {
    for (const Step& step : pipeline_.steps) {
      const JobIndex first = plan_.jobs.size();
      agreeing_.clear();
      for (Point& point : points_of(step)) {
        const auto excludes = [&](const Condition& exclude) { return exclude.holds(point); };
        if (!step.when.holds(point) || std::ranges::any_of(pipeline_.excludes, excludes)) continue;
        add_job(step, point);
        points_.push_back(std::move(point));
      }
      jobs_of_[step.name] = {first, plan_.jobs.size()};
      if (const ActionType* action = pipeline_.schema->action(step.action)) {
        action->tell_apart(std::span(plan_.jobs).subspan(first));
      }
    }
    note_plan_secrets(plan_, pipeline_.env);
    errors_.throw_if_any();
    await_tests(plan_);
    return std::move(plan_);
  }

 private:
  void add_job(const Step& step, const Point& point) {
    Job job{.id = step.name, .step = step.name, .action = step.action};
    for (const Coordinate& coordinate : point) {
      job.id += fmt::format("{}{}={}", &coordinate == point.data() ? '[' : ',',
                            coordinate.axis->name, coordinate.label());
      job.axes.set(coordinate.axis->name, coordinate.label());
    }
    if (!point.empty()) job.id += ']';

    std::set<std::string> named;
    const Scope scope{.known = [&](const Strings& path) { return known_value(path, point, named); },
                      .sample = [&](const Strings& path) { return sample_value(path, point); },
                      .schema = *pipeline_.schema};
    lacking_ = nullptr;
    choices_ = choices_behind(step, point);
    ErrorList own;
    job.keys = merge_layers(step, point, scope, own);
    job.params = std::exchange(used_params_, Value::table());
    job.spec = parse_job_spec(job, scope.schema);
    settle_cpus(job);
    inherit_variables(job);
    if (lacking_ != nullptr) {
      // Its faults may come of that, and matter only once it has the value.
      plan_.unplanned[plan_.jobs.size()] = needs_value(pipeline_, *lacking_).first();
    } else if (errors_.attempt({}, [&] { own.throw_if_any(); }) && errors_.empty()) {
      errors_.attempt(step.node->key_span, [&] {
        check_job(job, step, scope.schema);
        for (const Diagnostic& claim : job.spec.action.claims) {
          if (!claims_.insert(claim.message).second) throw Error({claim});
        }
        if (!ids_.insert(job.id).second) {
          throw Error("two jobs have the id {}", job.id).fix("rename an axis value");
        }
      });
    }
    plan_.secrets.insert(job.spec.secrets.begin(), job.spec.secrets.end());
    link(job, point, named);
    if (!choices_.empty()) job.variant = sha256(to_json(Strings(choices_.begin(), choices_.end())));
    job.history = pipeline_.options.history;
    for (const std::string& earlier : job.keys["after"].strings()) {
      std::ranges::copy(agreeing(earlier, point),
                        std::back_inserter(plan_.after[plan_.jobs.size()]));
    }
    plan_.jobs.push_back(std::move(job));
  }

  /// What has decided a job's place in the matrix, and which layers it gets.
  std::set<std::string> choices_behind(const Step& step, const Point& point) const {
    std::set<std::string> choices;
    if (pipeline_.file_name != "felloe.toml") choices.insert("file " + pipeline_.file_name);
    for (const auto& [axis, index] : point) {
      if (!axis->fixed) choices.insert(axis->name + "=" + to_json(axis->values[index]));
    }
    for (const Layer& layer : step.layers) {
      if (layer.origin == Layer::Origin::shared && layer.table->name != "defaults") {
        choices.insert("profile " + layer.table->name);
      }
      if (!layer.when.holds(point)) continue;
      for (const Condition::Test& test : layer.when.tests()) {
        if (!test.path.empty()) continue;
        choices.insert(fmt::format("when {} {}", test.name, to_json(test.subject)));
      }
    }
    return choices;
  }

  void inherit_variables(Job& job) {
    const Strings globs = job.keys["inherit"].strings();
    if (globs.empty()) return;
    Value env = job.keys["env"].is_null() ? Value::table() : job.keys["env"];
    for (const auto& [name, value] : pipeline_.env) {
      const auto matches = [&name](const std::string& glob) { return matches_glob(glob, name); };
      const bool is_secret = pipeline_.secrets.contains(name) || name.starts_with("FELLOE_");
      if (!is_secret && env[name].is_null() && std::ranges::any_of(globs, matches)) {
        env.set(name, value);
        choices_.insert(fmt::format("inherit {}={}", name, value));
      }
    }
    job.keys.set("env", std::move(env));
  }

  std::optional<Value> known_value(const Strings& path, const Point& point,
                                   std::set<std::string>& named) {
    if (path[0] == "params") {
      const auto param = std::ranges::find(pipeline_.params, path[1], &Param::name);
      if (param->is_wanted()) lacking_ = &*param;
      used_params_.set(param->name, param->value);
    }
    if (path[0] == "params" || path[0] == "env") {
      Value value = setting_at(path, pipeline_.params, pipeline_.env);
      choices_.insert(join(path, ".") + "=" + without_logins(to_json(value)));
      return value;
    }
    if (const Coordinate* coordinate = find_axis(point, path[0])) {
      return value_at(*coordinate, path);
    }
    // A shared layer may name an axis that this step lacks.
    if (contains(pipeline_.axes, path[0], &Axis::name)) return Value();
    if (path[0] != "steps") return std::nullopt;
    if (agreeing(path[1], point).empty()) return Value();
    named.insert(path[1]);
    return std::nullopt;
  }

  Value sample_value(const Strings& path, const Point& point) {
    const bool several =
        path[0] == "steps" && (path[2] == "files" || agreeing(path[1], point).size() > 1);
    return several ? Value(Strings{"sample"}) : Value("sample");
  }

  /// The jobs of `step` that agree with `point` on the axes they share.
  const std::vector<JobIndex>& agreeing(const std::string& step, const Point& point) {
    const auto [first, end] = jobs_of_.at(step);
    const auto shared_part = [&, first = first](const Point& of) {
      std::vector<std::size_t> indices;
      for (const Coordinate& upstream : points_[first]) {
        if (find_axis(point, upstream.axis->name)) {
          indices.push_back(find_axis(of, upstream.axis->name)->index);
        }
      }
      return indices;
    };
    const auto [entry, fresh] = agreeing_.try_emplace(step);
    for (JobIndex index = first; fresh && index < end; ++index) {
      entry->second[shared_part(points_[index])].push_back(index);
    }
    return entry->second[first == end ? std::vector<std::size_t>() : shared_part(point)];
  }

  void link(Job& job, const Point& point, const std::set<std::string>& named) {
    std::map<JobIndex, bool> needs;
    for (const std::string& step : job.keys["needs"].strings()) {
      for (const JobIndex index : agreeing(step, point)) {
        if (!plan_.jobs[index].action.empty()) {
          needs.emplace(index, false);
          continue;
        }
        for (const JobIndex grouped : plan_.needs[index]) needs.emplace(grouped, false);
      }
    }
    for (const std::string& step : named) {
      for (const JobIndex index : agreeing(step, point)) needs[index] = true;
    }
    dependencies_ += needs.size();
    if (dependencies_ > limits::dependencies) {
      throw Error("with the step '{}', the pipeline passes the limit of {} dependencies", job.step,
                  limits::dependencies)
          .fix("let the steps share an axis, so that each job needs only its own counterparts")
          .usage();
    }
    std::vector<JobIndex>& indices = plan_.needs.emplace_back();
    for (const auto& [index, is_named] : needs) {
      indices.push_back(index);
      if (!plan_.jobs[index].variant.empty()) choices_.insert(plan_.jobs[index].variant);
      job.needs.push_back({plan_.jobs[index].id, plan_.jobs[index].step, is_named});
    }
  }

  const Pipeline& pipeline_;

  Plan plan_;
  ErrorList errors_;
  Value used_params_ = Value::table();
  const Param* lacking_ = nullptr;  ///< An unset lazy param that the current job uses.
  std::set<std::string> choices_;   ///< For the current job's variant.
  std::vector<Point> points_;       ///< For each job.
  std::map<std::string, std::pair<JobIndex, JobIndex>> jobs_of_;
  /// For the current step: each upstream step's jobs, by their place on the shared axes.
  std::map<std::string, std::map<std::vector<std::size_t>, std::vector<JobIndex>>> agreeing_;
  std::unordered_set<std::string> ids_;
  std::set<std::string> claims_;
  std::size_t dependencies_ = 0;
};

}  // namespace

void note_plan_secrets(const Plan& plan, const Environment& env) {
  for (const std::string& name : plan.secrets) {
    if (const auto value = get_env(name, env)) note_secret(named_secret(name, *value));
  }
  for (const Job& job : plan.jobs) note_secrets("", job.keys);
}

Plan make_plan(const Pipeline& pipeline) {
  require_params(pipeline);
  refuse_too_many_jobs(pipeline);
  Plan plan = Planner(pipeline).plan();
  if (const auto lock = pipeline.follows_lock ? read_lock(lock_path(plan)) : std::nullopt) {
    apply_lock(plan, *lock, *pipeline.schema);
  }
  return plan;
}

}  // namespace felloe::pipeline
