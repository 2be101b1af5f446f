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
  std::size_t toolkits = 0;
  std::size_t compiler_results = 0;  ///< One for each name of a source file.
  std::size_t tool_caches = 0;       ///< uv's, micromamba's, and those for containers.
};

Usage measure(const Store& store);

/// Reads everything, and removes what is damaged or depends on something that is. Returns a line
/// for each thing removed.
Strings verify(const Store& store);

struct GcPolicy {
  std::uint64_t max_bytes = 0;
  Duration max_age = std::chrono::days(30);
  /// Younger blobs are spared: they may belong to an entry that is still being written.
  Duration grace = std::chrono::hours(1);
  /// For a collection that nobody asked for. Whatever was used since this time stays. A removed
  /// entry takes its blobs along, however young, unless a writer has touched them since.
  std::optional<std::int64_t> in_use_since_ns;
};

struct Collected {
  Usage removed;
  Usage spared;                ///< Unused blobs that are within the grace period.
  std::optional<Error> fault;  ///< About the first thing that could not be removed.
};

/// Drops the entries and folders that were used least recently, then the
/// blobs that no entry uses.
Collected collect_garbage(const Store& store, const GcPolicy& policy);

}  // namespace felloe::store
