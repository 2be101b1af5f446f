// What the commands that start, follow or end a run share.
#pragma once

#include "cli/project.hpp"
#include "engine/records.hpp"
#include "engine/run_request.hpp"

namespace felloe::cli {

extern const Option gpus_option;

/// The options of `felloe run`, less its steps and the options that choose the pipeline.
std::vector<Option> run_options();

/// What `run_options`, the file's [options] and the environment ask for.
engine::RunRequest make_request(const Arguments& arguments, const pipeline::Pipeline& file,
                                const Strings& steps);

/// Runs, or with --dry-run only shows, and concludes.
int carry_out(const Arguments& arguments, const engine::RunRequest& request);

/// Writes the reports, and then runs `on-finish`. False, once it has said why, if either has
/// failed.
bool wind_up(const engine::RunRequest& request, const engine::RunRecord& run);

/// Winds up, prints the summary and the JSON document, and returns the exit status.
int conclude(const Arguments& arguments, const engine::RunRequest& request,
             const engine::RunRecord& run);

/// What a run was started with, less its report folder once that may hold a later run's reports.
engine::RunRequest saved_request(const engine::RunRecord& run);

/// Cancels a run, the latest by default, and shows only the warnings.
engine::RunRecord cancel_run(const fs::path& project, const std::optional<std::string>& id);

}  // namespace felloe::cli
