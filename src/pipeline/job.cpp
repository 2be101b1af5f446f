#include "pipeline/job.hpp"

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
