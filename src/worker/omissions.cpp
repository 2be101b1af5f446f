#include "worker/omissions.hpp"

#include "actions/compile/build_files.hpp"
#include "base/glob.hpp"
#include "base/json.hpp"
#include "base/lfs_pointer.hpp"

namespace felloe::worker {
namespace {

/// Whether a .gitattributes above the file gives it to LFS. An archive has no repository to ask.
bool is_kept_in_lfs(const fs::path& file) {
  for (fs::path folder = file; folder.has_relative_path();) {
    folder = folder.parent_path();
    const std::string text = read_text_if_exists(folder / ".gitattributes").value_or("");
    const auto rules = lines(text);
    for (const std::string_view rule : rules | std::views::reverse) {
      const Strings parts = words(rule);
      if (parts.size() < 2 || !contains(rule, "filter")) continue;
      const std::string pattern = replace_all(parts[0], "**/", "*");
      const std::string path = "/" + file.lexically_relative(folder).native();
      if (matches_glob(pattern, pattern.starts_with('/') ? path : path.substr(1)) ||
          matches_glob(pattern, file.filename().native())) {
        return contains(parts, "filter=lfs");
      }
    }
    if (link_status(folder / ".git")) break;
  }
  return false;
}

}  // namespace

void warn_of_omissions(JobContext& context, const actions::Source& source,
                       const store::Tree& files) {
  const std::string& step = context.job->step;
  Strings paths;
  for (const store::TreeEntry& file : files) {
    if (file.is_file()) paths.push_back(file.path);
  }
  Strings withheld;
  for (const actions::Variable& variable :
       actions::read_build_files(source.folder, paths).variables) {
    if (get_env(variable.name, context.inherited_env->everything) &&
        !context.env.contains(variable.name)) {
      withheld.push_back(variable.name);
    }
  }
  if (!withheld.empty()) {
    const bool is_one = withheld.size() == 1;
    context.warn({.message = fmt::format("{} {} set here and read by the build files, but {} does "
                                         "not get {}",
                                         join(withheld, ", "), is_one ? "is" : "are",
                                         context.job->id, is_one ? "it" : "them"),
                  .fix = fmt::format("under [steps.{}], add: inherit = {}", step,
                                     replace_all(to_json(withheld), ",", ", "))});
  }
  Strings empty;
  for (const Submodule& submodule : submodules_of(files, source.folder)) {
    if (submodule.is_empty) empty.push_back(submodule.path);
  }
  if (empty.empty()) return;
  context.warn({.message = fmt::format("{} not checked out: {}",
                                       empty.size() == 1 ? "a submodule is" : "submodules are",
                                       some_of(empty, ", ")),
                .fix = "run `git submodule update --init --recursive`, or set git.submodules"});
}

void refuse_lfs_pointers(const JobContext& context, const actions::Source& source,
                         const store::Tree& files) {
  for (const Upstream& other : context.upstream) {
    const bool is_checkout = !other.result.facts["commit"].is_null();
    if (is_checkout && is_within(source.folder.native(), other.folder.out())) return;
  }
  Strings pointers;
  for (const store::TreeEntry& file : files) {
    const fs::path path = source.folder / file.path;
    if (read_lfs_pointer(path) && is_kept_in_lfs(path)) pointers.push_back(file.path);
  }
  if (pointers.empty()) return;
  throw Error("its source folder has only the Git LFS pointers of {}", some_of(pointers, ", "))
      .fix(
          R"(run `git lfs pull` there; if the build does not need them, leave them out with inputs = ["!PATTERN"])");
}

}  // namespace felloe::worker
