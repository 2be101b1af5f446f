// `felloe run --check-reproducible`.
#pragma once

#include "actions/action.hpp"
#include "worker/layout.hpp"

namespace felloe::worker {

/// Whether a job makes files from declared inputs, so that two runs of it should agree.
bool should_reproduce(const pipeline::Job& job);

/// Calls `build`, which empties and fills the folder's `out`, twice. If the outputs differ, it
/// keeps the first ones beside `out`, and throws an Error that names the files and wheel members.
actions::ActionResult build_twice(const JobFolder& folder,
                                  const std::function<actions::ActionResult()>& build);

}  // namespace felloe::worker
