#include "report/run_value.hpp"

#include "report/compiler_cache.hpp"

namespace felloe::report {

using engine::JobRecord;
using engine::RunRecord;

Value outline(const RunRecord& run) {
  return Value::table({{"run", run.is_dry() ? Value() : Value(run.id)},
                       {"ok", run.ok()},
                       {"finished", run.finished},
                       {"started_ms", run.started_ms},
                       {"seconds", in_seconds(run.time)}});
}

Value to_value(const RunRecord& run, const JobRecord& job) {
  Value value = Value::table({{"id", job.id},
                              {"step", job.step},
                              {"axes", job.axes},
                              {"state", state_name(job.state)},
                              {"reason", job.reason},
                              {"note", job.note},
                              {"attempts", job.attempts},
                              {"seconds", in_seconds(job.time)},
                              {"out", run.out_of(job)},
                              {"log", run.log_of(job)}});
  if (job.started_ms > 0) value.set("started_ms", job.started_ms);
  if (!job.hosts.empty()) value.set("hosts", job.hosts);
  if (!job.gpus.empty()) value.set("gpus", job.gpus);
  if (!job.batch_id.empty()) value.set("slurm_id", job.batch_id);
  for (const auto& [name, fact] : job.machine.members()) value.set(name, fact);
  if (Value hits = compiler_cache_of(run, job); !hits.is_null()) {
    value.set("compiler_cache", std::move(hits));
  }
  if (job.commands) value.set("commands", *job.commands);
  return value;
}

Value to_value(const RunRecord& run) {
  auto jobs =
      collect<Value::List>(run.jobs, [&](const JobRecord& job) { return to_value(run, job); });
  Value document = outline(run);
  document.set("jobs", std::move(jobs));
  return document;
}

}  // namespace felloe::report
