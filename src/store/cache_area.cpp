#include "store/cache_area.hpp"

#include <unistd.h>

#include <array>

#include "base/process/stop.hpp"
#include "store/tree.hpp"

namespace felloe::store {
namespace {

using Kind = CacheFolder::Kind;

fs::path uv_folder(const Store& store) { return store.folder() / "uv"; }
fs::path sccache_folder(const Store& store) { return store.folder() / "sccache"; }

fs::path guard_of(const Store& store, const fs::path& shared) {
  return store.root() / "uses" /
         replace_all(shared.lexically_relative(store.folder()).native(), "/", ":");
}

/// It also clears away the leases of runs that were killed.
bool has_users(const fs::path& guard) {
  return std::ranges::any_of(list_folder(guard / "users"), [&](const std::string& user) {
    if (Lease::holder(guard / "users" / user)) return true;
    std::error_code anothers;
    fs::remove_all(guard / "users" / user, anothers);
    return false;
  });
}

/// Only its user can empty the cache of a user's containers.
bool is_a_teammates(const Store& store, const fs::path& folder) {
  return ::geteuid() != 0 && folder.filename().native().starts_with("cache-") &&
         folder.parent_path() == containers_folder(store) && folder != own_containers_cache(store);
}

CacheFolder measured(Kind kind, const fs::path& folder, const fs::path& guard) {
  CacheFolder item{kind, folder, guard};
  // Each lock adds a generation to the lease's folder. Compiler results share one lease.
  const bool by_lease = kind != Kind::compiler_results && is_folder(guard / "lease");
  const auto status = file_status(by_lease ? guard / "lease" : folder);
  item.used_ns = status.value_or(FileStatus()).modified_ns;
  try {
    for (const TreeEntry& entry : scan_tree(folder)) {
      if (entry.is_file()) item.bytes += entry.status.size;
    }
  } catch (const Error&) {
    item.bytes = 0;  // It is a teammate's.
  }
  return item;
}

}  // namespace

fs::path area_folder(const Store& store, CacheArea area) {
  constexpr std::array names{"git", "downloads", "installs"};
  return store.root() / names.at(static_cast<std::size_t>(area));
}

fs::path own_containers_cache(const Store& store) {
  return containers_folder(store) / fmt::format("cache-{}", ::geteuid());
}

std::vector<fs::path> tool_caches(const Store& store) {
  return {uv_folder(store), sccache_folder(store)};
}

LockedFolder::LockedFolder(const Store& store, CacheArea area, const std::string& name,
                           const fs::path& spare, const std::function<void()>& while_waiting)
    : folder_(place(store, area, name)) {
  while (true) {
    try {
      if (auto lease = Lease::take(folder_.parent_path() / "lease")) {
        lease_.emplace(std::move(*lease));
        return;
      }
    } catch (const Error&) {
      make_folders(spare);
      folder_ = spare / (name + "-" + random_hex(8));
      return;
    }
    while_waiting();
    pause_for(Duration(50));
  }
}

fs::path LockedFolder::place(const Store& store, CacheArea area, const std::string& name) {
  return area_folder(store, area) / name / "content";
}

bool FoldersInUse::release() {
  const std::scoped_lock lock(mutex_);
  const bool had_any = !leases_.empty();
  while (!leases_.empty()) {
    const fs::path folder = leases_.extract(leases_.begin()).key();
    touch(folder.parent_path().parent_path() / "lease");
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  }
  return had_any;
}

void FoldersInUse::add(const fs::path& folder) {
  const fs::path guard = guard_of(store_, folder);
  const fs::path own = guard / "users" / user_;
  const std::scoped_lock lock(mutex_);
  try {
    while (!leases_.contains(own)) {
      const auto turn = Lease::take(guard / "lease");
      if (auto lease = turn ? Lease::take(own) : std::nullopt) {
        leases_.emplace(own, std::move(*lease));
      } else {
        pause_for(Duration(20));
      }
    }
  } catch (const Error&) {
    return;  // A cache that cannot be written can still be used.
  }
}

std::vector<CacheFolder> list_cache_folders(const Store& store) {
  std::vector<CacheFolder> items;
  const auto add = [&](Kind kind, const fs::path& folder, const fs::path& guard) {
    if (is_folder(folder)) items.push_back(measured(kind, folder, guard));
  };
  for (const CacheArea area : {CacheArea::git, CacheArea::downloads, CacheArea::installs}) {
    for (const std::string& name : list_folder(area_folder(store, area))) {
      add(area == CacheArea::installs ? Kind::tool_cache : Kind::source,
          LockedFolder::place(store, area, name), area_folder(store, area) / name);
    }
  }
  for (const auto& [kind, parent] : {std::pair{Kind::toolkit, toolkits_folder(store)},
                                     {Kind::tool_cache, containers_folder(store)}}) {
    for (const std::string& name : list_folder(parent)) {
      add(kind, parent / name, guard_of(store, parent / name));
    }
  }
  add(Kind::tool_cache, uv_folder(store), guard_of(store, uv_folder(store)));
  const fs::path sccache = sccache_folder(store);
  add(Kind::tool_cache, sccache / "bin", guard_of(store, sccache));
  for (const std::string& name : list_folder(sccache / "results")) {
    add(Kind::compiler_results, sccache / "results" / name, guard_of(store, sccache));
  }
  return items;
}

bool remove_unless_used(const Store& store, const CacheFolder& item) {
  if (is_a_teammates(store, item.folder)) return false;
  // The lease's own folder stays: without it, two processes could each take a first generation.
  const auto lease = Lease::take(item.guard / "lease");
  if (!lease || has_users(item.guard)) return false;
  make_folders(store.scratch_folder());
  const fs::path aside = store.scratch_folder() / random_hex(16);
  std::error_code immovable;
  fs::rename(item.folder, aside, immovable);
  remove_tree(immovable ? item.folder : aside);
  return true;
}

}  // namespace felloe::store
