// Looking at jobs without running them. Nothing here writes anything.
#pragma once

#include "engine/records.hpp"
#include "pipeline/plan.hpp"
#include "worker/forecast.hpp"

namespace felloe::engine {

/// A forecast for each selected job. What upstream jobs are about to change is among its changes.
std::vector<worker::Forecast> preview(const pipeline::Plan& plan,
                                      const std::vector<pipeline::JobIndex>& selected);

/// The same as the record of a run: jobs are `cached` or `pending`, and have their commands.
RunRecord dry_run(const pipeline::Plan& plan, const std::vector<pipeline::JobIndex>& selected,
                  bool force);

/// The folder and environment of a job's main command.
Command surroundings(const pipeline::Plan& plan, pipeline::JobIndex job);

}  // namespace felloe::engine
