#include "pipeline/job.hpp"

#include <limits>

#include "base/secrets/known.hpp"
#include "pipeline/schema.hpp"

namespace felloe::pipeline {
namespace {

constexpr int format = 2;

std::optional<int> number(const Value& value) {
  return value.is_null() ? std::nullopt : std::optional(static_cast<int>(value.integer()));
}

std::optional<Duration> duration(const Value& value) { return parse_duration(value.string_or("")); }

GpuDemand parse_gpus(const Value& given, const ActionTraits& action) {
  const int per_case = std::max(action.gpus_for_ranks, action.gpus_per_case);
  const int at_least = given.is_null() ? 0 : 1;
  GpuDemand demand{given["vendor"].string_or(""), number(given["min"]).value_or(at_least)};
  if (given["min"] != 0) demand.min = std::max(demand.min, per_case);
  // Cases that borrow can use as many as there are.
  demand.max =
      number(given["max"])
          .value_or(per_case > action.gpus_for_ranks ? std::numeric_limits<int>::max()
                                                     : std::max({demand.min, per_case, at_least}));
  return demand;
}

Retry parse_retry(const Value& given) {
  Retry retry;
  for (const Value& delay : given["delays"].items()) retry.delays.push_back(*duration(delay));
  // Delays without a count ask for one further attempt each.
  retry.attempts = number(given["attempts"]).value_or(retry.delays.size() + 1);
  return retry;
}

}  // namespace

Duration Retry::delay_before(int attempt) const {
  return delays.empty() ? Duration()
                        : delays[std::min<std::size_t>(attempt - 1, delays.size()) - 1];
}

JobSpec parse_job_spec(const Job& job, const Schema& schema) {
  using enum ActionTraits::Place;
  const Value& keys = job.keys;
  const ActionType* type = schema.action(job.action);
  JobSpec spec{.action = type ? type->traits(job) : ActionTraits(),
               .retry = parse_retry(keys["retry"]),
               .always = keys["always"].boolean_or(false),
               .nodes = number(keys["nodes"]).value_or(1),
               .cpus = number(keys["cpus"]),
               .memory = parse_size(keys["memory"].string_or("")),
               .timeout = duration(keys["timeout"]),
               .locks = keys["lock"].strings(),
               .secrets = keys["secrets"].strings()};
  if (keys["nodes"].is_null() && spec.action.ranks > 0) {
    spec.nodes = ((spec.action.ranks - 1) / spec.action.ranks_per_node) + 1;
  }
  spec.gpus = parse_gpus(keys["gpus"], spec.action);
  spec.in_container = !keys["container"]["image"].is_null() && spec.action.place == anywhere;
  if (std::string folder = keys["export"].string_or(spec.action.default_export); !folder.empty()) {
    spec.export_folder = std::move(folder);
  }
  for (const BatchType* system : schema.batch_systems) {
    const Value& given = keys[system->key.name];
    if (!given.is_table() || spec.action.place == submitting_host) continue;
    spec.batch = {
        std::string(system->key.name), number(given["resubmits"]).value_or(spec.retry.attempts - 1),
        number(given["max-queued"]), duration(given["poll"]), duration(given["patience"])};
  }
  return spec;
}

std::optional<std::string> without_inputs(const Job& job) {
  return job.keys["inputs"].is_null() ? std::optional("its step has no `inputs`") : std::nullopt;
}

Value to_value(const Job& job, std::vector<Secret>* withheld) {
  auto needs = collect<Value::List>(job.needs, [&](const Need& need) {
    return Value::table({{"id", need.id}, {"step", need.step}, {"named", need.named}});
  });
  Value value = Value::table({{"format", format},
                              {"id", job.id},
                              {"step", job.step},
                              {"axes", job.axes},
                              {"action", job.action},
                              {"keys", withhold_secrets(job.keys, withheld)},
                              {"params", masked("", job.params)},
                              {"needs", std::move(needs)}});
  if (!job.variant.empty()) value.set("variant", job.variant);
  if (job.purpose != Job::Purpose::usual) value.set("purpose", static_cast<int>(job.purpose));
  if (!job.pins.is_null()) value.set("pins", job.pins);
  if (!job.history.empty()) value.set("history", job.history);
  return value;
}

Job job_from_value(const Value& value, const Schema& schema) {
  if (value["format"].integer() > format) throw Error("this job was described by a newer felloe");
  Job job{value["id"].string(), value["step"].string(), value["axes"], value["action"].string(),
          restore_secrets(value["keys"])};
  job.params = value["params"].members();
  for (const Value& need : value["needs"].items()) {
    job.needs.push_back({need["id"].string(), need["step"].string(), need["named"].boolean()});
  }
  job.variant = value["variant"].string_or("");
  job.purpose = static_cast<Job::Purpose>(value["purpose"].integer_or(0));
  job.pins = value["pins"];
  job.history = value["history"].string_or("");
  job.spec = parse_job_spec(job, schema);
  return job;
}

}  // namespace felloe::pipeline
