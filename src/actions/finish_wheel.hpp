#pragma once

#include "actions/action.hpp"
#include "base/work.hpp"

namespace felloe::actions {

/// The job's processors, log and time limit, for the wheel tools.
Work work_for(Context& context);
std::optional<std::int64_t> source_date(const Context& context);

/// Takes a job's wheels as its build left them into `out`: renamed, repaired, pruned and checked as
/// the keys of the `wheel` action ask. `built` is used up. `provided-by` looks for installed
/// projects in `python`.
Product finish_wheels(Context& context, const std::vector<fs::path>& built, const fs::path& python);

/// Throws an Error for keys that contradict each other, and adds the wheels of `provided-by`.
void prepare_finish(const Context& context, Ingredients& ingredients);

/// Throws an Error for a value that would fail only once the wheel is built.
void check_wheel_key(const std::string& path, const Value& value);

}  // namespace felloe::actions
