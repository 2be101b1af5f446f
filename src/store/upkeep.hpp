// Looking after a store. All of it is safe while other processes use the store: at worst one of
// them finds a blob missing, which is a miss.
#pragma once

#include "base/units.hpp"
#include "store/store.hpp"

namespace felloe::store {

struct Usage {
  std::size_t entries = 0;
  std::size_t blobs = 0;
  std::uint64_t bytes = 0;
  std::size_t sources = 0;  ///< Mirrors of git repositories, and unfinished downloads.
};

Usage measure(const Store& store);

/// Reads everything, and removes what is damaged or depends on something that is. Returns a line
/// for each thing removed.
Strings verify(const Store& store);

struct GcPolicy {
  std::uint64_t max_bytes = std::uint64_t{50} << 30U;
  Duration max_age = std::chrono::days(30);
  /// Younger blobs are spared: they may belong to an entry that is still being written.
  Duration grace = std::chrono::hours(1);
};

struct Collected {
  Usage removed;
  Usage spared;  ///< Unused blobs that are within the grace period.
};

/// Drops the entries that were used least recently, then the blobs that no entry uses. Mirrors and
/// unfinished downloads get the room that is left.
Collected collect_garbage(const Store& store, const GcPolicy& policy);

}  // namespace felloe::store
