#include "pipeline/job.hpp"

#include <algorithm>
#include <limits>

#include "base/error.hpp"

namespace felloe::pipeline {
namespace {

constexpr int format = 1;

}  // namespace

bool Job::cacheable() const {
  if (action == "cmake") return settings()["build-dir"].is_null();
  if (action == "fetch") return !settings()["sha256"].is_null();
  return is_one_of(action, {"git", "wheel", "image"}) || !keys["inputs"].is_null();
}

GpuDemand Job::gpus() const {
  const Value& given = keys["gpus"];
  const Value& test = keys["test"];
  const auto number = [](const Value& value, int fallback) {
    return static_cast<int>(value.integer_or(fallback));
  };
  const int for_ranks = number(test["gpus-per-rank"], 0) * ranks_per_node();
  const int per_case = std::max(for_ranks, number(test["gpus"], 0));

  GpuDemand demand{given["vendor"].string_or(""), number(given["min"], given.is_null() ? 0 : 1)};
  if (given["min"] != 0) demand.min = std::max(demand.min, per_case);
  // Cases that borrow can use as many as there are.
  const int fallback = per_case > for_ranks
                           ? std::numeric_limits<int>::max()
                           : std::max({demand.min, per_case, given.is_null() ? 0 : 1});
  demand.max = number(given["max"], fallback);
  return demand;
}

bool Job::on_slurm() const {
  // Compute nodes are often offline.
  return keys["slurm"].is_table() && !is_one_of(action, {"git", "fetch"});
}

bool Job::in_container() const {
  return !keys["container"]["image"].is_null() && !is_one_of(action, {"git", "fetch", "image"});
}

int Job::attempts() const {
  // Delays without a count ask for one further attempt each.
  const Value& retry = keys["retry"];
  return static_cast<int>(retry["attempts"].integer_or(std::ssize(retry["delays"].items()) + 1));
}

Duration Job::delay_before(int attempt) const {
  const Strings delays = keys["retry"]["delays"].strings();
  if (delays.empty()) return {};
  return *parse_duration(delays[std::min<std::size_t>(attempt - 1, delays.size()) - 1]);
}

std::optional<Duration> Job::timeout() const {
  return parse_duration(keys["timeout"].string_or(""));
}

std::optional<std::string> Job::export_folder() const {
  const std::string folder = keys["export"].string_or(action == "wheel" ? "wheelhouse" : "");
  return folder.empty() ? std::nullopt : std::optional(folder);
}

Value to_value(const Job& job) {
  Value::List needs;
  needs.reserve(job.needs.size());
  for (const Need& need : job.needs) {
    needs.push_back(Value::table({{"id", need.id}, {"step", need.step}, {"named", need.named}}));
  }
  return Value::table({{"format", format},
                       {"id", job.id},
                       {"step", job.step},
                       {"axes", job.axes},
                       {"action", job.action},
                       {"keys", job.keys},
                       {"needs", std::move(needs)}});
}

Job job_from_value(const Value& value) {
  if (value["format"] != format) throw Error("this job was described by another version of felloe");
  Job job{value["id"].string(), value["step"].string(), value["axes"], value["action"].string(),
          value["keys"]};
  for (const Value& need : value["needs"].items()) {
    job.needs.push_back({need["id"].string(), need["step"].string(), need["named"].boolean()});
  }
  return job;
}

}  // namespace felloe::pipeline
