// How much of a build came from the compiler cache.
#pragma once

#include "engine/records.hpp"

namespace felloe::report {

/// The counts in a job's details. Null unless it has compiled something in this run.
Value compiler_cache_of(const engine::RunRecord& run, const engine::JobRecord& job);

/// "compiler cache: 9 of 10 hits", for these jobs together. Empty if there was no hit, and no
/// kernel that could have been one.
std::string describe_compiler_cache(const engine::RunRecord& run,
                                    const std::vector<const engine::JobRecord*>& jobs);

}  // namespace felloe::report
