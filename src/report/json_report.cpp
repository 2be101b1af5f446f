#include "base/json.hpp"
#include "report/reports.hpp"
#include "report/run_value.hpp"
#include "report/scaling.hpp"

namespace felloe::report {
namespace {

constexpr int format = 1;

Value counts_value(const actions::TestCounts& counts) {
  return Value::table(
      {{"passed", counts.passed}, {"failed", counts.failed}, {"skipped", counts.skipped}});
}

Value wheel_value(const WheelSize& wheel) {
  Value archs = Value::table();
  for (const WheelSize::Share& share : wheel.device_code) archs.set(share.arch, share.bytes);
  return Value::table({{"name", wheel.name}, {"bytes", wheel.bytes}, {"device_code", archs}});
}

Value incident_value(const Incident& incident) {
  return Value::table({{"job", incident.job->record->id},
                       {"case", incident.result ? Value(incident.result->name) : Value()},
                       {"verdict", incident.verdict()},
                       {"reason", incident.reason()}});
}

Value failure_value(const Incident& failure) {
  Value value = incident_value(failure);
  value.set("new", failure.is_new);
  value.set("last_run", failure.last_time.empty() ? Value() : Value(failure.last_time));
  return value;
}

Value figure_value(const Figure& figure) {
  Value value = Value::table({{"job", figure.job->record->id},
                              {"case", figure.result->name},
                              {"metric", figure.measurement.metric}});
  describe(figure.measurement, value);
  return value;
}

Value point_value(const SweepPoint& point) {
  return Value::table({{"job", point.job->record->id},
                       {"nodes", point.nodes},
                       {"ranks", point.ranks},
                       {"seconds", point.time ? Value(in_seconds(*point.time)) : Value()},
                       {"value", point.value ? Value(*point.value) : Value()},
                       {"speedup", point.speedup ? Value(*point.speedup) : Value()},
                       {"efficiency", point.efficiency ? Value(*point.efficiency) : Value()}});
}

Value sweep_value(const Sweep& sweep) {
  return Value::table({{"step", sweep.step},
                       {"label", sweep.label},
                       {"unit", sweep.unit},
                       {"kind", sweep.kind()},
                       {"metric", sweep.sample ? Value(sweep.sample->measurement.metric) : Value()},
                       {"case", sweep.sample ? Value(sweep.sample->result->name) : Value()},
                       {"common_cases", sweep.common_cases},
                       {"points", collect<Value::List>(sweep.points, point_value)}});
}

Value job_value(const engine::RunRecord& run, const JobSummary& job) {
  Value value = to_value(run, *job.record);
  if (!job.tests.cases.empty()) {
    value.set("tests", counts_value(job.tests.counts()));
    value.set("cases", collect<Value::List>(job.tests.cases,
                                            [](const auto& result) { return to_value(result); }));
  }
  if (!job.wheels.empty()) value.set("wheels", collect<Value::List>(job.wheels, wheel_value));
  return value;
}

}  // namespace

std::string json_report(const RunSummary& summary) {
  Value document = outline(summary.run);
  document.set("ok", summary.ok());
  document.set("format", format);
  document.set("tests", counts_value(summary.tests));
  document.set("failures", collect<Value::List>(summary.failures, failure_value));
  document.set("flaky", collect<Value::List>(summary.flaky, incident_value));
  document.set("xpassed", collect<Value::List>(summary.xpassed, incident_value));
  document.set("metrics", collect<Value::List>(summary.figures, figure_value));
  document.set("scaling", collect<Value::List>(find_sweeps(summary), sweep_value));
  document.set("jobs", collect<Value::List>(summary.jobs, [&](const JobSummary& job) {
                 return job_value(summary.run, job);
               }));
  return to_json(document) + "\n";
}

}  // namespace felloe::report
