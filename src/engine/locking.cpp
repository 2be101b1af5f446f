#include "engine/locking.hpp"

#include "actions/compile/venv.hpp"
#include "base/json.hpp"
#include "base/terminal.hpp"
#include "pipeline/template/holes.hpp"
#include "toolkit/conda.hpp"
#include "toolkit/package_sets.hpp"
#include "worker/layout.hpp"
#include "worker/schema.hpp"

namespace felloe::engine {
namespace {

using pipeline::Job;
using pipeline::JobIndex;

constexpr std::string_view twin_prefix = "lock:";

/// Only the keys that can change what a job installs. A twin runs on this host, with no GPU.
Value keys_for_twin(const Job& job) {
  Value keys = Value::table({{"export", ""}});
  for (const char* name : {"toolkit", "container", "modules", "env", "secrets", "timeout"}) {
    if (!job.keys[name].is_null()) keys.set(name, job.keys[name]);
  }
  if (!job.spec.action.builds) {
    keys.set(job.action, environment_of(job, worker::pipeline_schema()));
    return keys;
  }
  for (const std::string& name : Strings{job.action, "cwd", "inputs"}) {
    if (!job.keys[name].is_null()) keys.set(name, job.keys[name]);
  }
  return keys;
}

bool names_step(const Value& keys, const std::string& step) {
  return std::ranges::any_of(pipeline::holes_in(keys), [&](const pipeline::Placeholder& hole) {
    return hole.name().starts_with("steps." + step + ".");
  });
}

}  // namespace

Locking::Locking(RunRequest request, const pipeline::Lock& earlier) : request_(std::move(request)) {
  const pipeline::Schema& schema = worker::pipeline_schema();
  pipeline::Plan& plan = request_.plan;
  for (const JobIndex index : request_.selected) {
    Job& job = plan.jobs[index];
    const Value asked = requests_of(job, schema, plan.project);
    if (asked.is_null()) continue;
    lock_.jobs[job.id] = Value::table({{"id", job.id}, {"asked", asked}});
    lock_toolkits(job, earlier);
    if (!environment_of(job, schema).is_null()) add_twin(index, earlier);
  }
  select_twins();
  request_.settings.detach = false;
  request_.settings.keep_going = true;
  request_.settings.remote_cache.read_only = true;
  request_.settings.report_dir.clear();
  request_.settings.on_finish.clear();
}

void Locking::lock_toolkits(Job& job, const pipeline::Lock& earlier) {
  Strings names;
  for (const toolkit::PackageSet& set : toolkit::package_sets(job.keys["toolkit"])) {
    names.push_back(set.name);
    if (earlier.toolkits.contains(set.name)) {
      lock_.toolkits[set.name] = earlier.toolkits.at(set.name);
    }
    if (lock_.toolkits.contains(set.name)) continue;
    say(fmt::format("resolving {}\n", set.name));
    lock_.toolkits[set.name] = toolkit::resolve(set, store::Store(store::default_folder()));
  }
  if (names.empty()) return;
  lock_.jobs[job.id].set("toolkits", names);
  job.pins = lock_.pins_of(lock_.jobs[job.id]);
}

void Locking::add_twin(JobIndex index, const pipeline::Lock& earlier) {
  const pipeline::Schema& schema = worker::pipeline_schema();
  pipeline::Plan& plan = request_.plan;
  const Job& job = plan.jobs[index];
  Job twin{.id = std::string(twin_prefix) + job.id,
           .step = std::string(twin_prefix) + job.step,
           .axes = job.axes,
           .action = job.action,
           .keys = keys_for_twin(job)};
  twin.purpose = Job::Purpose::resolve;
  twin.pins = job.pins;
  if (const auto entry = earlier.jobs.find(job.id); entry != earlier.jobs.end()) {
    for (const char* name : {"packages", "torch-build"}) twin.pins.set(name, entry->second[name]);
  }
  twin.spec = parse_job_spec(twin, schema);
  std::vector<JobIndex> needs;
  for (std::size_t at = 0; at < job.needs.size(); ++at) {
    pipeline::Need need = job.needs[at];
    JobIndex other = plan.needs[index][at];
    need.named = names_step(twin.keys, need.step);
    // A test only has to know what a wheel requires. A build may import it.
    if (!job.spec.action.builds && plan.jobs[other].spec.action.builds && twins_.contains(other)) {
      other = twins_.at(other);
      need.id = plan.jobs[other].id;
      if (need.named) plan.jobs[other].purpose = Job::Purpose::outline;
    } else if (!need.named) {
      continue;
    }
    twin.needs.push_back(std::move(need));
    needs.push_back(other);
  }
  plan.needs.push_back(std::move(needs));
  plan.jobs.push_back(std::move(twin));
  twins_[index] = plan.jobs.size() - 1;
}

void Locking::select_twins() {
  std::set<JobIndex> selected;
  auto open = collect<std::vector<JobIndex>>(twins_, [](const auto& one) { return one.second; });
  while (!open.empty()) {
    const JobIndex index = open.back();
    open.pop_back();
    if (selected.insert(index).second) append(open, request_.plan.needs[index]);
  }
  request_.selected.assign(selected.begin(), selected.end());
  request_.batch = batch_system_of(request_);
}

pipeline::Lock Locking::lock() const {
  const pipeline::Plan& plan = request_.plan;
  pipeline::Lock lock = lock_;
  for (const auto& [index, twin] : twins_) {
    const worker::JobFolder folder(plan.project, plan.jobs[twin].id);
    // A wheel that only packages a library makes no environment.
    const Value resolved = parse_json(
        read_file_if_exists(actions::resolved_beside(folder.out())).value_or(R"({"packages":[]})"));
    for (const auto& [name, value] : resolved.members()) {
      lock.jobs[plan.jobs[index].id].set(name, value);
    }
  }
  return lock;
}

}  // namespace felloe::engine
