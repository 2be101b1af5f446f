// Folders in the cache that are changed in place, unlike blobs. Some are used by one job at a time,
// under a lease:
//
//     v1/git/<name>/        lease/ and content/: a mirror of a git repository
//     v1/downloads/<name>/  the same, for a download that has not ended
//     v1/installs/<name>/   the same, for a toolkit on its way in
//
// Toolkits and the caches of other tools are used by many runs at once. Each run holds a lease of
// its own for those, which keeps them from being removed:
//
//     v1/uses/<folder>/     lease/ to join or to remove, and users/<id>/ for each run
#pragma once

#include <map>
#include <mutex>

#include "base/process/lease.hpp"
#include "store/store.hpp"

namespace felloe::store {

enum class CacheArea { git, downloads, installs };

fs::path area_folder(const Store& store, CacheArea area);
/// Holds a folder for each toolkit that felloe has installed.
inline fs::path toolkits_folder(const Store& store) { return store.folder() / "toolkits"; }
/// Holds what felloe keeps for containers, in folders that are used and removed one by one.
inline fs::path containers_folder(const Store& store) { return store.folder() / "containers"; }
/// Each user's containers have caches of their own, since a cached job's umask shuts others out.
fs::path own_containers_cache(const Store& store);
/// The caches of the tools that build jobs and test jobs run: uv's and sccache's.
std::vector<fs::path> tool_caches(const Store& store);

/// The sole use of one folder of a cache area, for as long as this lives.
class LockedFolder {
 public:
  /// Calls `while_waiting` now and then while another job has the folder; that throws to give up.
  /// If the cache cannot be written, a folder under `spare` is used instead.
  LockedFolder(const Store& store, CacheArea area, const std::string& name, const fs::path& spare,
               const std::function<void()>& while_waiting);

  /// Where the folder's content is, for a look without the lock.
  static fs::path place(const Store& store, CacheArea area, const std::string& name);

  /// It need not exist yet.
  const fs::path& folder() const { return folder_; }

 private:
  fs::path folder_;
  std::optional<Lease> lease_;
};

/// The shared folders that a run uses. None is removed while this lives. Safe from several threads.
class FoldersInUse : Immovable {
 public:
  explicit FoldersInUse(const Store& store) : store_(store) {}
  ~FoldersInUse() { release(); }

  /// The folder need not exist: add it first, and look afterwards.
  void add(const fs::path& folder);
  /// Ends the use of all. False if there was none.
  bool release();

 private:
  const Store& store_;
  std::mutex mutex_;
  std::map<fs::path, Lease> leases_;  ///< By the folder of each lease.
  const std::string user_ = random_hex(16);
};

struct CacheFolder {
  enum class Kind { source, toolkit, compiler_results, tool_cache };

  Kind kind = Kind::source;
  fs::path folder;
  fs::path guard;  ///< Holds its leases.
  std::uint64_t bytes = 0;
  std::int64_t used_ns = 0;
};

/// The folders of all cache areas, and the shared ones.
std::vector<CacheFolder> list_cache_folders(const Store& store);
/// False if a run is using it. No part of it is ever seen without the rest.
bool remove_unless_used(const Store& store, const CacheFolder& item);

}  // namespace felloe::store
