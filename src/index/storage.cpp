#include "index/storage.hpp"

#include "base/http_retry.hpp"
#include "base/secrets/known.hpp"

namespace felloe::index {

std::unique_ptr<Storage> open_storage(const std::string& location, const fs::path& base,
                                      const Environment& env, Check keep_on) {
  const auto url = http::parse_url(location);
  // A URL that lacks a slash must not be taken for a folder.
  const bool is_path = !url && !location.empty() && !location.starts_with("s3:");
  if (is_path || (url && url->scheme == "file" && url->host.empty())) {
    return make_folder_storage(absolute_in(base, url ? http::percent_decode(url->path) : location));
  }
  if (!url || url->scheme != "s3" || url->host.empty() || !url->user.empty() ||
      !url->query.empty()) {
    throw Error("'{}' cannot be an index", http::without_credentials(location))
        .fix("give a folder or s3://BUCKET/PREFIX, with any keys in AWS's variables or profile")
        .usage();
  }
  note_secrets(env);
  return make_s3_storage(*url, env, std::move(keep_on));
}

void update(const Storage& storage, const std::string& name, const Edit& edit) {
  constexpr int most_attempts = 300;
  constexpr Duration longest_wait(1000);
  Duration wait(8);
  for (int attempt = 0; attempt < most_attempts; ++attempt) {
    const std::optional<Stored> stored = storage.read(name);
    const std::optional<std::string> text = edit(stored);
    if (!text || (stored && stored->text == *text) || storage.swap(name, stored, *text)) return;
    pause_for(http::jitter(wait));
    wait = std::min(2 * wait, longest_wait);
  }
  throw Error("another writer came first in {} attempts to write {}", most_attempts, name)
      .fix("run the command again; see that no proxy caches the index for its publishers");
}

}  // namespace felloe::index
