// Looking after the local cache as a whole: the store, and uv's packages beside it.
#pragma once

#include "store/cache_area.hpp"

namespace felloe::worker {

/// Has uv remove what it no longer refers to. Returns a warning if uv fails.
std::optional<Diagnostic> prune_uv_cache(const store::Store& store);

/// Keeps the cache to its limit once the jobs have ended. It costs nothing unless they have stored
/// something, or used shared folders. Faults are left for `felloe cache gc` to report.
void keep_cache_to_size(const store::Store& store, store::FoldersInUse& in_use) noexcept;

}  // namespace felloe::worker
