// Finding the sccache program, or getting it.
#pragma once

#include "actions/action.hpp"

namespace felloe::actions {

/// The folder in felloe's cache for sccache and its results.
fs::path sccache_folder(const store::Store& store);

/// The one that FELLOE_SCCACHE names, or else the first that is new enough of those beside felloe,
/// beside uv, on PATH and in the cache.
std::optional<fs::path> find_sccache(Context& context);

/// Has uv put it into the cache. That is tried once in a process, and a failure is one warning.
std::optional<fs::path> fetch_sccache(Context& context);

/// Copies this machine's sccache into the cache, which containers see. It throws nothing.
void stage_sccache(const store::Store& store);

}  // namespace felloe::actions
