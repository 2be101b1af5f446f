#pragma once

#include "pipeline/plan.hpp"

namespace felloe::pipeline {

/// Makes each job that `awaits_tests` need the tests of what its keys name. Those are the jobs with
/// cases that need it, however indirectly, or need the build that it has only passed on. A test
/// that follows an awaiting job is none of them. Jobs move, so that each stays after its needs.
void await_tests(Plan& plan);

/// Whether one of the `selected` jobs `awaits_tests`, and needs `test`.
bool is_awaited(const Plan& plan, const std::vector<JobIndex>& selected, JobIndex test);

}  // namespace felloe::pipeline
