#include "actions/git/lfs.hpp"

#include <map>

#include "base/lfs_pointer.hpp"
#include "store/tree.hpp"

namespace felloe::actions {
namespace {

/// The SHA-256 of each pointer's file, by path.
using Pointers = std::map<std::string, Digest>;

constexpr std::string_view or_go_without = "; if the build does not need them, set git.lfs = false";

/// To git, a file that only looks like a pointer is none: its attributes have to name the filter.
Pointers pointers_in(const Git& git) {
  Pointers alike;
  for (const std::string& path : split(git.require({"ls-files", "-z"}), '\0')) {
    if (const auto digest = read_lfs_pointer(git.folder() / path)) alike[path] = *digest;
  }
  const Strings answers = split(git.feed({"check-attr", "-z", "--stdin", "filter"},
                                         collect(alike, &Pointers::value_type::first)),
                                '\0');
  Pointers pointers;
  for (std::size_t at = 0; at + 2 < answers.size(); at += 3) {
    if (answers[at + 2] == "lfs") pointers.insert(alike.extract(answers[at]));
  }
  return pointers;
}

std::string some_paths(const Pointers& pointers) {
  return some_of(collect(pointers, &Pointers::value_type::first), ", ");
}

/// Writes the files that `storage` has, and leaves the others in `pointers`.
void take_stored(Pointers& pointers, const fs::path& storage, const fs::path& folder) {
  std::erase_if(pointers, [&](const auto& pointer) {
    const auto& [path, digest] = pointer;
    const fs::path object =
        storage / "objects" / digest.substr(0, 2) / digest.substr(2, 2) / digest;
    if (!is_file(object) || sha256_file(object) != digest) {
      remove_tree(object);
      return false;
    }
    File file = File::create(folder / path);
    store::copy_content(File::open(object), file);
    file.close();
    return true;
  });
}

GitAnswer fetch(const Git& checkout, Origin origin, const fs::path& storage) {
  if (origin.url.starts_with('/')) origin.url.insert(0, "file://");
  // It runs in the checkout, for its .lfsconfig. An absolute lfs.storage would hold for a local
  // origin too, hence the link. The empty patterns override those that leave files out.
  const fs::path git_dir = checkout.folder() / ".git";
  const std::string settings = read_file(git_dir / "config");
  make_folders(storage);
  fs::create_directory_symlink(storage, git_dir / "lfs");
  GitAnswer answer = checkout.contact(
      origin, {"-c", "lfs.storage=lfs", "lfs", "fetch", "--include=", "--exclude="}, {"HEAD"});
  remove_tree(git_dir / "lfs");
  write_file(git_dir / "config", settings);  // git-lfs notes there how it has logged in.
  return answer;
}

}  // namespace

void fill_in_lfs_files(const Git& checkout, const Origin& origin, const fs::path& storage) {
  Pointers left = pointers_in(checkout);
  checkout.feed({"update-index", "--skip-worktree", "-z", "--stdin"},
                collect(left, &Pointers::value_type::first));
  take_stored(left, storage, checkout.folder());
  if (left.empty()) return;
  if (!checkout.ask({"lfs", "version"})) {
    throw Error("{} keeps {} in Git LFS, and git-lfs is not installed", origin.shown(),
                some_paths(left))
        .fix(fmt::format("install git-lfs{}", or_go_without));
  }
  checkout.context().log(fmt::format("fetching {} from Git LFS\n", counted(left.size(), "file")));
  const GitAnswer fetched = fetch(checkout, origin, storage);
  take_stored(left, storage, checkout.folder());
  if (left.empty()) return;
  throw with_words_of(
      fetched, Error("cannot fetch {} from the Git LFS of {}", some_paths(left), origin.shown())
                   .fix(fmt::format("check that the files were pushed{}", or_go_without)));
}

void refuse_lfs_pointers(const Git& copy, const fs::path& original) {
  const Pointers pointers = pointers_in(copy);
  if (pointers.empty()) return;
  throw Error("{} has only the Git LFS pointers of {}", shown_path(original), some_paths(pointers))
      .fix(fmt::format("run `git lfs pull` there to get the files{}", or_go_without));
}

}  // namespace felloe::actions
