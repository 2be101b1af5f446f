#include "report/trends.hpp"

#include "engine/run_request.hpp"
#include "worker/layout.hpp"

namespace felloe::report {
namespace {

fs::path history_of(const engine::RunRecord& run) {
  try {
    const engine::RunRequest request = engine::load_request(run.project, run.folder());
    if (const std::string& named = request.job(0).history; !named.empty()) return named;
  } catch (const Error&) {
    return {};
  }
  return worker::state_folder(run.project) / "history";
}

}  // namespace

Trends::Trends(const engine::RunRecord& run) : run_(run), folder_(history_of(run)) {}

metrics::Observations Trends::up_to(const Figure& figure, std::size_t most) {
  const std::string& job = figure.job->record->id;
  metrics::Observations trend{{.run = run_.id,
                               .started_ms = figure.result->last().started_ms,
                               .measurement = figure.measurement}};
  const auto take = [&](const metrics::Observation& one) {
    // A cached figure was measured in an earlier run.
    if (one.started_ms == trend.front().started_ms) trend.front() = one;
    if (one.started_ms < trend.front().started_ms) trend.push_back(one);
    return trend.size() < most;
  };
  try {
    if (folder_.empty()) return trend;
    auto& history = by_job_.try_emplace(job, folder_, job, [](const Diagnostic&) {}).first->second;
    history.look_back(series_of(figure.result->name, figure.measurement), take);
  } catch (const Error&) {
    trend.resize(1);
  }
  std::ranges::reverse(trend);
  return trend;
}

}  // namespace felloe::report
