#pragma once

#include <set>

#include "pipeline/plan.hpp"

namespace felloe::pipeline {

/// The few [[exclude]] tables that rule these jobs out, as text for the pipeline file. They take
/// no other job with them, except those that need one of these. Jobs without axes are passed over.
std::string excludes_for(const Plan& plan, const std::set<JobIndex>& jobs);

}  // namespace felloe::pipeline
