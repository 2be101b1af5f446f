#include "pipeline/excludes.hpp"

#include "base/json.hpp"

namespace felloe::pipeline {
namespace {

bool rules_out(const Value::Table& exclude, const Job& job) {
  return std::ranges::all_of(exclude,
                             [&](const Member& axis) { return job.axes[axis.name] == axis.value; });
}

}  // namespace

std::string excludes_for(const Plan& plan, const std::set<JobIndex>& jobs) {
  std::set<JobIndex> doomed;
  std::vector<const Job*> spared;
  for (JobIndex index = 0; index < plan.jobs.size(); ++index) {
    const auto is_doomed = [&](JobIndex need) { return doomed.contains(need); };
    if (jobs.contains(index) || std::ranges::any_of(plan.needs[index], is_doomed)) {
      doomed.insert(index);
    } else {
      spared.push_back(&plan.jobs[index]);
    }
  }
  std::vector<Value::Table> excludes;
  for (const JobIndex index : jobs) {
    const Job& job = plan.jobs[index];
    Value::Table exclude = job.axes.members();
    const auto covers_it = [&](const Value::Table& other) { return rules_out(other, job); };
    if (exclude.empty() || std::ranges::any_of(excludes, covers_it)) continue;
    for (const Member& axis : job.axes.members() | std::views::reverse) {
      Value::Table wider = exclude;
      std::erase(wider, axis);
      const auto is_hit = [&](const Job* other) { return rules_out(wider, *other); };
      if (!wider.empty() && std::ranges::none_of(spared, is_hit)) exclude = std::move(wider);
    }
    excludes.push_back(std::move(exclude));
  }
  std::string text;
  for (const Value::Table& exclude : excludes) {
    text += "\n\n[[exclude]]";
    for (const auto& [name, value] : exclude) {
      text += fmt::format("\n{} = {}", name, to_json(value));
    }
  }
  return text;
}

}  // namespace felloe::pipeline
