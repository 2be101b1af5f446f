// The shared cache, which may only ever save work. Whatever goes wrong with it is a miss, and the
// first such thing in a run is a warning. `Health` says when a server is not asked again.
#pragma once

#include <atomic>

#include "store/remote/health.hpp"
#include "store/remote/transfer.hpp"

namespace felloe::store {

/// Safe from several threads.
class Remote {
 public:
  /// `location` is a folder, or a file, http, https or s3 URL; with none, every call does nothing.
  /// Throws a usage Error if it is something else. Nothing is contacted yet.
  Remote(const std::string& location, bool read_only, const Store& local, const Environment& env);
  /// Makes up for the uploads that the server was too busy to take.
  ~Remote();

  /// Empty unless it is a folder.
  const fs::path& folder() const { return folder_; }

  /// The entry for `key`, without its blobs, if there is one that `is_usable`.
  std::optional<Manifest> find(const Digest& key,
                               const std::function<bool(const Entry&)>& is_usable,
                               const Caller& caller) const;
  /// Downloads the blobs, as `download_blobs` does, and calls `use`, whose Errors count as damage.
  void pull(const Manifest& manifest, const fs::path& spare_folder,
            const std::function<void(SoundBlobs)>& use, const Caller& caller) const;

  /// Uploads the local entry for `key`. With `overwrite`, also what seems to be there: only that
  /// mends an object that is damaged and has the right size.
  void push(const Digest& key, const Caller& caller, bool overwrite = false) const;
  /// Uploads the entry for `key` unless the shared cache has it.
  void push_if_missing(const Digest& key, const Caller& caller) const;

  /// Nothing if the shared cache cannot tell.
  std::optional<Retraction> find_retraction(const Digest& key, const Caller& caller) const;
  void push_retraction(const Digest& key, Retraction retraction, const Caller& caller) const;

 private:
  std::unique_ptr<Backend> open(const std::string& location, const Environment& env);
  /// Returns the rule of the Error that stopped the task, if it had one.
  std::string attempt(Access access, const Caller& caller, const std::function<void()>& task) const;
  void report(Access access, const Error& error, const Caller& caller) const;
  void upload(const Digest& key, bool overwrite, const Work& work) const;
  /// As `attempt`, and keeps the task for the end if the server is busy.
  void send(const Caller& caller, const std::function<void(const Work&)>& task) const;

  const Store& local_;
  std::string shown_;
  fs::path folder_;
  std::optional<Error> unusable_;  ///< Why there is no backend; said when it is first needed.
  bool readable_;
  bool writable_;
  mutable Health health_;
  mutable std::atomic<bool> has_seen_damage_ = false;
  mutable std::mutex owed_mutex_;
  mutable std::vector<std::function<void(const Work&)>> owed_;
  mutable bool is_on_node_ = false;
  std::unique_ptr<Backend> backend_;
};

}  // namespace felloe::store
