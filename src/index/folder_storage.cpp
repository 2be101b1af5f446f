// A file system has no compare-and-swap, so one is made of rename and unlink, which NFS has too.
//
// A writer saves its draft, removes all other drafts for that name, compares, and renames its draft
// into place. Of two who overlap, the one whose draft came later sees the other's. Either it
// removes that draft, whose rename then fails, or it is too late for that, and its own comparison
// fails. The same step clears away what killed writers have left.

#include <unistd.h>

#include <cerrno>

#include "index/storage.hpp"
#include "store/tree.hpp"

namespace felloe::index {
namespace {

/// A file on its way to a name.
class Draft : Immovable {
 public:
  Draft(const fs::path& root, const std::string& name, const std::function<void(const File&)>& fill)
      : folder_(root / "records/drafts"),
        prefix_(sha256(name).substr(0, 16)),
        path_(folder_ / (prefix_ + random_hex(16))),
        target_(root / name) {
    make_folders(folder_);
    File file = File::create(path_);
    try {
      fill(file);
      // A power cut must not leave an empty file under the name.
      if (::fdatasync(file.descriptor()) != 0 && errno != EINVAL) {
        throw os_error(errno, "write " + target_.string());
      }
      file.close();
    } catch (const Error&) {
      // On NFS, writing fails once a rival has removed the draft. Then `place` tells.
      if (::unlink(path_.c_str()) == 0) throw;
    } catch (...) {
      ::unlink(path_.c_str());
      throw;
    }
  }
  ~Draft() { ::unlink(path_.c_str()); }

  void remove_rivals() const {
    for (const std::string& name : list_folder(folder_)) {
      if (name.starts_with(prefix_) && folder_ / name != path_) remove_tree(folder_ / name);
    }
  }

  /// False if a rival has removed the draft.
  bool place() const {
    make_folders(target_.parent_path());
    if (::rename(path_.c_str(), target_.c_str()) == 0) return true;
    const int code = errno;
    if (code == ENOENT || code == ESTALE) return false;
    throw os_error(code, "write " + target_.string());
  }

 private:
  fs::path folder_;
  std::string prefix_;
  fs::path path_;
  fs::path target_;
};

class FolderStorage final : public Storage {
 public:
  explicit FolderStorage(fs::path root) : root_(std::move(root)) {}

  std::string url() const override {
    return "file://" + http::percent_encode((root_ / "").native(), "/");
  }

  Strings page_names(const std::string& folder) const override { return {folder + "index.html"}; }

  std::optional<Stored> read(const std::string& name) const override {
    for (int attempt = 1;; ++attempt) {
      try {
        auto text = read_file_if_exists(fresh_path(name));
        return text ? std::optional(Stored{std::move(*text)}) : std::nullopt;
      } catch (const Error&) {
        // On NFS, reading fails if another host replaces the file meanwhile.
        if (attempt == 10) throw;
      }
    }
  }

  std::optional<std::uint64_t> size_of(const std::string& name) const override {
    const auto status = file_status(fresh_path(name));
    return status ? std::optional(status->size) : std::nullopt;
  }

  std::optional<Digest> hash_of(const std::string& name) const override {
    const auto file = File::open_if_exists(fresh_path(name));
    if (!file) return std::nullopt;
    Sha256 hash;
    file->stream([&](std::string_view bytes) { hash.update(bytes); });
    return hash.hex();
  }

  Strings list(const std::string& folder) const override { return list_folder(root_ / folder); }

  bool swap(const std::string& name, const std::optional<Stored>& expected,
            const std::string& text) const override {
    const Draft draft(root_, name, [&](const File& file) { file.write(text); });
    draft.remove_rivals();
    const std::optional<Stored> found = read(name);
    const bool is_as_expected = found ? expected && expected->text == found->text : !expected;
    return is_as_expected && draft.place();
  }

  void put(const std::string& name, const File& file, const Digest& /*digest*/,
           const Check& check) const override {
    check();  // A refused file must not even leave the folder for drafts.
    do {
      const Draft draft(root_, name, [&](const File& copy) { store::copy_content(file, copy); });
      check();
      // Rivals have the same bytes, and are removed only once those are in place.
      if (draft.place()) draft.remove_rivals();
    } while (!size_of(name));
  }

  void remove(const std::string& name) const override {
    const fs::path path = root_ / name;
    if (::unlink(path.c_str()) != 0 && errno != ENOENT) {
      throw os_error(errno, "remove " + path.string());
    }
    ::rmdir(path.parent_path().c_str());  // Only if that was its last file.
  }

 private:
  /// An NFS client remembers what a name led to, until its folder is opened.
  fs::path fresh_path(const std::string& name) const {
    fs::path path = root_ / name;
    File::open_if_exists(path.parent_path());
    return path;
  }

  fs::path root_;
};

}  // namespace

std::unique_ptr<Storage> make_folder_storage(fs::path root) {
  if (file_status(root) && !is_folder(root)) {
    throw Error("{} is no folder, so it cannot be an index", shown_path(root))
        .fix("name the index first, and then the wheels")
        .usage();
  }
  return std::make_unique<FolderStorage>(std::move(root));
}

}  // namespace felloe::index
