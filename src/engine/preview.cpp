#include "engine/preview.hpp"

#include "engine/engine.hpp"
#include "engine/exporter.hpp"
#include "engine/journal.hpp"

namespace felloe::engine {
namespace {

using pipeline::JobIndex;
using Course = worker::Forecast::Course;

struct Onlooker {
  explicit Onlooker(const pipeline::Plan& plan)
      : exporter(plan, {}), site(plan.project, host, plan.secrets, exporter.exported_paths()) {}

  exec::Host host;
  Exporter exporter;
  worker::Site site;
};

/// A script reads as it was written.
std::string spell(const Command& command) {
  return command.is_script() ? command.argv.back() : shell_line(command.argv);
}

}  // namespace

std::vector<worker::Forecast> preview(const pipeline::Plan& plan,
                                      const std::vector<JobIndex>& selected) {
  Onlooker onlooker(plan);
  std::vector<Course> courses(plan.jobs.size());
  std::vector<worker::Forecast> forecasts;
  for (const JobIndex index : selected) {
    Strings moving;
    for (const JobIndex need : plan.needs[index]) {
      if (courses[need] == Course::stands) continue;
      moving.push_back(fmt::format("it needs {}, which will {} first and may change",
                                   plan.jobs[need].id,
                                   courses[need] == Course::runs ? "run" : "be restored"));
    }
    worker::Forecast& forecast =
        forecasts.emplace_back(worker::forecast(onlooker.site, plan.jobs[index], moving.empty()));
    forecast.changes.insert(forecast.changes.end(), moving.begin(), moving.end());
    courses[index] = forecast.course;
  }
  return forecasts;
}

RunRecord dry_run(const pipeline::Plan& plan, const std::vector<JobIndex>& selected, bool force) {
  RunRecord run = pending_record(plan, selected, next_run_id(plan.project));
  run.id.clear();
  const std::vector<worker::Forecast> forecasts = preview(plan, selected);
  for (std::size_t at = 0; at < forecasts.size(); ++at) {
    JobRecord& job = run.jobs[at];
    if (forecasts[at].course != Course::runs && !force) job.state = State::cached;
    if (job.state == State::pending && !forecasts[at].changes.empty()) {
      job.reason = forecasts[at].changes.front();
    }
    job.commands.emplace();
    for (const Command& command : forecasts[at].commands) job.commands->push_back(spell(command));
  }
  return run;
}

Command surroundings(const pipeline::Plan& plan, JobIndex job) {
  Onlooker onlooker(plan);
  return worker::surroundings(onlooker.site, plan.jobs[job]);
}

}  // namespace felloe::engine
