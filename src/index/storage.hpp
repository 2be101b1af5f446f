// Where an index lies: a folder or a bucket. Publishers agree through `swap` alone. Nobody holds a
// lock, so nobody waits for one who is slow or dead, and no clock decides anything.
#pragma once

#include <memory>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/hash.hpp"
#include "base/process/env.hpp"
#include "base/process/stop.hpp"
#include "base/text.hpp"
#include "base/url.hpp"

namespace felloe::index {

/// Throws to stop the work.
using Check = std::function<void()>;

/// A small object, as it was read.
struct Stored {
  std::string text;
  std::string etag;  ///< Only a bucket has them.
};

/// Names are relative paths, and those of folders are empty or end in a slash. An object appears
/// whole or not at all. Safe from several threads.
class Storage : Immovable {
 public:
  virtual ~Storage() = default;

  /// Where an installer finds it; ends in a slash.
  virtual std::string url() const = 0;
  /// The names under which a folder's page has to be stored.
  virtual Strings page_names(const std::string& folder) const = 0;

  // These give nothing for a missing object.
  virtual std::optional<Stored> read(const std::string& name) const = 0;
  virtual std::optional<std::uint64_t> size_of(const std::string& name) const = 0;
  virtual std::optional<Digest> hash_of(const std::string& name) const = 0;
  /// The names of a folder's files, without the folder.
  virtual Strings list(const std::string& folder) const = 0;

  /// Writes an object only if it still is as `expected`, or still is missing. After false it may
  /// have been written all the same. What is swapped must never be removed.
  virtual bool swap(const std::string& name, const std::optional<Stored>& expected,
                    const std::string& text) const = 0;
  /// Stores a file whose SHA-256 is `digest`. `check` has the last word before it appears.
  virtual void put(const std::string& name, const File& file, const Digest& digest,
                   const Check& check) const = 0;
  /// A missing object is no error.
  virtual void remove(const std::string& name) const = 0;
};

/// `location` is a folder, which may be relative to `base`, or a file or s3 URL. Throws a usage
/// Error if it is something else. Nothing is contacted yet. `keep_on` is called at least once a
/// second during a request.
std::unique_ptr<Storage> open_storage(const std::string& location, const fs::path& base,
                                      const Environment& env, Check keep_on = throw_if_interrupted);

/// Gives an object's new text, or nothing to leave it as it is.
using Edit = std::function<std::optional<std::string>(const std::optional<Stored>&)>;
/// Reads, edits and swaps until nobody has come between. `edit` may be shown its own result.
void update(const Storage& storage, const std::string& name, const Edit& edit);

// Each is defined in the file of its name.
std::unique_ptr<Storage> make_folder_storage(fs::path root);
std::unique_ptr<Storage> make_s3_storage(const http::Url& url, const Environment& env,
                                         Check keep_on);

}  // namespace felloe::index
