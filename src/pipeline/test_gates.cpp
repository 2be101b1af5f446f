#include "pipeline/test_gates.hpp"

namespace felloe::pipeline {
namespace {

using Marks = std::vector<bool>;

bool any_marked(const std::vector<JobIndex>& jobs, const Marks& marks) {
  return std::ranges::any_of(jobs, [&](JobIndex index) { return marks[index]; });
}

/// The awaiting jobs, and all that follow one.
Marks late_jobs(const Plan& plan) {
  Marks late(plan.jobs.size());
  for (JobIndex index = 0; index < late.size(); ++index) {
    late[index] = plan.jobs[index].spec.action.awaits_tests ||
                  any_marked(plan.needs[index], late) ||
                  (plan.after.contains(index) && any_marked(plan.after.at(index), late));
  }
  return late;
}

/// The jobs that `job` names, and the builds whose products those only pass on.
Marks subjects_of(const Plan& plan, JobIndex job) {
  Marks subjects(plan.jobs.size());
  for (std::size_t at = 0; at < plan.needs[job].size(); ++at) {
    subjects[plan.needs[job][at]] = plan.jobs[job].needs[at].named;
  }
  Marks reached = subjects;
  for (JobIndex index = job; index-- > 0;) {
    if (!reached[index]) continue;
    if (plan.jobs[index].spec.action.builds) {
      subjects[index] = true;
      continue;
    }
    for (const JobIndex need : plan.needs[index]) reached[need] = true;
  }
  return subjects;
}

void need_tests(Plan& plan, JobIndex job, const Marks& late) {
  Marks users = subjects_of(plan, job);
  for (JobIndex index = 0; index < users.size(); ++index) {
    if (late[index] || !any_marked(plan.needs[index], users)) continue;
    users[index] = true;
    const Job& user = plan.jobs[index];
    if (!user.spec.action.has_cases || contains(plan.needs[job], index)) continue;
    plan.needs[job].push_back(index);
    plan.jobs[job].needs.push_back({user.id, user.step});
  }
}

/// Nothing else needs a late job, so the order stays valid.
void move_to_end(Plan& plan, const Marks& late) {
  std::vector<JobIndex> places(late.size());
  JobIndex next_early = 0;
  JobIndex next_late = std::count(late.begin(), late.end(), false);
  for (JobIndex index = 0; index < late.size(); ++index) {
    places[index] = (late[index] ? next_late : next_early)++;
  }
  const auto moved = [&](const std::vector<JobIndex>& jobs) {
    return collect<std::vector<JobIndex>>(jobs, [&](JobIndex index) { return places[index]; });
  };
  auto jobs = std::exchange(plan.jobs, std::vector<Job>(late.size()));
  const auto needs = plan.needs;
  for (JobIndex index = 0; index < late.size(); ++index) {
    plan.jobs[places[index]] = std::move(jobs[index]);
    plan.needs[places[index]] = moved(needs[index]);
  }
  for (const auto& [index, earlier] : std::exchange(plan.after, {})) {
    plan.after[places[index]] = moved(earlier);
  }
  for (const auto& [index, cause] : std::exchange(plan.unplanned, {})) {
    plan.unplanned[places[index]] = cause;
  }
}

}  // namespace

void await_tests(Plan& plan) {
  const Marks late = late_jobs(plan);
  if (std::count(late.begin(), late.end(), true) == 0) return;
  for (JobIndex index = 0; index < late.size(); ++index) {
    if (plan.jobs[index].spec.action.awaits_tests) need_tests(plan, index, late);
  }
  move_to_end(plan, late);
}

bool is_awaited(const Plan& plan, const std::vector<JobIndex>& selected, JobIndex test) {
  return std::ranges::any_of(selected, [&](JobIndex job) {
    return plan.jobs[job].spec.action.awaits_tests && contains(plan.needs[job], test);
  });
}

}  // namespace felloe::pipeline
