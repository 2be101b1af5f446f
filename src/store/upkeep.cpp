#include "store/upkeep.hpp"

#include <map>
#include <set>

#include "base/process/stop.hpp"
#include "store/cache_area.hpp"
#include "store/tree.hpp"

namespace felloe::store {
namespace {

/// Files by their digest or key. Whatever else lies about is not ours.
using Listing = std::map<Digest, FileStatus>;

Listing list(const fs::path& folder) {
  Listing listing;
  for (const TreeEntry& entry : scan_tree(folder)) {
    const std::string name(file_name_of(entry.path));
    if (entry.is_file() && is_digest(name)) listing[name] = entry.status;
  }
  return listing;
}

Duration age_of(std::int64_t time_ns) {
  return std::chrono::duration_cast<Duration>(std::chrono::nanoseconds(now_ns() - time_ns));
}

/// Nothing if the entry is damaged or gone.
std::optional<std::vector<Digest>> blobs_of(const Store& store, const Digest& key) {
  try {
    const auto entry = store.read_entry(key);
    return entry ? std::optional(entry->blobs) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void count(const CacheFolder& item, Usage& usage) {
  switch (item.kind) {
    case CacheFolder::Kind::source:
      ++usage.sources;
      break;
    case CacheFolder::Kind::toolkit:
      ++usage.toolkits;
      break;
    case CacheFolder::Kind::compiler_results:
      ++usage.compiler_results;
      break;
    case CacheFolder::Kind::tool_cache:
      ++usage.tool_caches;
      break;
  }
  usage.bytes += item.bytes;
}

/// Goes from what was used last to what was used first, and keeps what the policy has room for.
class Collector {
 public:
  Collector(const Store& store, const GcPolicy& policy)
      : store_(store), policy_(policy), blobs_(list(store.blobs_folder())) {}

  Collected collect() && {
    const Listing entries = list(store_.entries_folder());
    const std::vector<CacheFolder> folders = list_cache_folders(store_);
    std::multimap<std::int64_t, std::function<void()>, std::greater<>> by_last_use;
    for (const auto& entry : entries) {
      by_last_use.emplace(entry.second.modified_ns,
                          [&] { judge_entry(entry.first, entry.second); });
    }
    for (const CacheFolder& item : folders) {
      by_last_use.emplace(item.used_ns, [&] { judge_folder(item); });
    }
    for (const auto& [time, judge] : by_last_use) judge();

    for (const auto& [digest, status] : blobs_) {
      if (!kept_.contains(digest)) drop_blob(store_.blob_path(digest), released_ns_[digest]);
    }
    for (const std::string& name : list_folder(store_.scratch_folder())) {
      drop_blob(store_.scratch_folder() / name, 0);
    }
    return std::move(collected_);
  }

 private:
  bool has_room(std::int64_t used_ns, std::uint64_t bytes) const {
    // The kernel stamps files by a clock that lags by up to a tick.
    constexpr std::int64_t tick_ns = 10'000'000;
    if (policy_.in_use_since_ns && used_ns >= *policy_.in_use_since_ns - tick_ns) return true;
    return age_of(used_ns) <= policy_.max_age && total_ + bytes <= policy_.max_bytes;
  }

  /// In a team's cache, some files may not be ours to remove.
  bool try_to(const std::function<bool()>& remove) {
    throw_if_interrupted();
    try {
      return remove();
    } catch (const Error& error) {
      if (!collected_.fault) collected_.fault = error;
      return false;
    }
  }

  void judge_entry(const Digest& key, const FileStatus& status) {
    const auto used = blobs_of(store_, key);
    std::set<Digest> added;
    std::uint64_t bytes = status.size;
    for (const Digest& blob : used.value_or(Strings())) {
      if (blobs_.contains(blob) && !kept_.contains(blob) && added.insert(blob).second) {
        bytes += blobs_.at(blob).size;
      }
    }
    const auto remove_unless_used_meanwhile = [&] {
      if (link_status(store_.entry_path(key)).value_or(status) != status) return false;
      store_.remove_entry(key);
      return true;
    };
    if ((used && has_room(status.modified_ns, bytes)) || !try_to(remove_unless_used_meanwhile)) {
      total_ += bytes;
      kept_.merge(added);
      return;
    }
    ++collected_.removed.entries;
    collected_.removed.bytes += status.size;
    if (!policy_.in_use_since_ns) return;
    for (const Digest& blob : added) released_ns_.emplace(blob, status.modified_ns);
  }

  void judge_folder(const CacheFolder& item) {
    // Every build uses uv's folder, which would thus grow until it has pushed all else out.
    const bool is_outsize = policy_.in_use_since_ns && item.kind == CacheFolder::Kind::tool_cache &&
                            item.bytes > policy_.max_bytes;
    if ((!is_outsize && has_room(item.used_ns, item.bytes)) ||
        !try_to([&] { return remove_unless_used(store_, item); })) {
      total_ += item.bytes;
      return;
    }
    count(item, collected_.removed);
  }

  void drop_blob(const std::string& path, std::int64_t released_ns) {
    // Looked at afresh: a writer touches a blob when it finds it already there.
    const auto status = link_status(path);
    if (!status) return;
    const bool is_spared =
        status->modified_ns > released_ns && age_of(status->modified_ns) < policy_.grace;
    const auto remove = [&] {
      remove_tree(path);
      return true;
    };
    if (!is_spared && !try_to(remove)) return;
    Usage& usage = is_spared ? collected_.spared : collected_.removed;
    ++usage.blobs;
    usage.bytes += status->size;
  }

  const Store& store_;
  const GcPolicy& policy_;
  const Listing blobs_;
  std::set<Digest> kept_;
  std::map<Digest, std::int64_t> released_ns_;  ///< When a removed entry last used each blob.
  std::uint64_t total_ = 0;
  Collected collected_;
};

}  // namespace

Usage measure(const Store& store) {
  const Listing entries = list(store.entries_folder());
  const Listing blobs = list(store.blobs_folder());
  Usage usage{entries.size(), blobs.size()};
  for (const Listing* listing : {&entries, &blobs}) {
    for (const auto& [name, status] : *listing) usage.bytes += status.size;
  }
  for (const CacheFolder& item : list_cache_folders(store)) count(item, usage);
  return usage;
}

Strings verify(const Store& store) {
  Strings damage;
  const auto check = [&](const std::string& path, const std::function<void()>& read) {
    try {
      read();
    } catch (const Error& error) {
      if (link_status(path)) damage.emplace_back(error.what());
      remove_tree(path);
    }
  };
  for (const auto& blob : list(store.blobs_folder())) {
    check(store.blob_path(blob.first),
          [&] { store.read_blob(blob.first, [](std::string_view) {}); });
  }
  for (const auto& entry : list(store.entries_folder())) {
    const std::string path = store.entry_path(entry.first);
    check(path, [&] {
      for (const Digest& blob : store.read_entry(entry.first).value_or(Entry()).blobs) {
        if (!is_file(store.blob_path(blob))) {
          throw Error("the entry {} lacks the blob {}", path, blob);
        }
      }
    });
  }
  return damage;
}

Collected collect_garbage(const Store& store, const GcPolicy& policy) {
  return Collector(store, policy).collect();
}

}  // namespace felloe::store
