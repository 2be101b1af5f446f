#include "wheel/graft.hpp"

#include <algorithm>

#include "base/threads.hpp"

namespace felloe::wheel {
namespace {

Diagnostic not_found(const std::string& soname, const Tree& tree) {
  return {
      .message = fmt::format("cannot find {}, which {} needs", soname, tree.user_of(soname).path),
      .fix = fmt::format("add its folder to LD_LIBRARY_PATH, or pass --exclude {} if "
                         "something else provides it",
                         shell_word(soname))};
}

class Planner {
 public:
  Planner(const Wheel& wheel, const Policy& policy, const RepairOptions& options)
      : wheel_(wheel),
        policy_(policy),
        options_(options),
        folder_(wheel.name().distribution + options.lib_suffix) {}

  GraftPlan plan(const std::vector<Tree>& trees) && {
    gather(trees);
    name_grafts();
    for (auto& [path, library] : plan_.libraries) {
      // One tree may find a dependency in the wheel and another outside. The graft serves both.
      for (const auto& [binary, tree] : origins_.at(path)) relink(*binary, *tree, library.changes);
      library.changes.soname = fs::path(library.graft.member).filename();
      library.changes.search_path = library.changes.renamed.empty() ? "" : "$ORIGIN";
    }
    for (const Tree& tree : trees) plan_.members[tree.root->path] = change_member(tree);
    return std::move(plan_);
  }

 private:
  void gather(const std::vector<Tree>& trees) {
    std::vector<Diagnostic> missing;
    std::set<std::string> reported;
    for (const Tree& tree : trees) {
      for (const auto& [soname, library] : external_libraries(tree, policy_)) {
        if (is_libpython(soname)) continue;
        if (!library.binary) {
          if (reported.insert(soname).second) missing.push_back(not_found(soname, tree));
          continue;
        }
        const std::string& path = library.binary->path;
        origins_[path].emplace_back(library.binary, &tree);
        if (plan_.libraries.contains(path)) continue;
        plan_.libraries[path] = {.graft = {soname, library.found_at, fs::canonical(path)},
                                 .file = std::make_unique<FileSource>(path)};
      }
    }
    if (!missing.empty()) throw Error(std::move(missing));
  }

  void name_grafts() {
    std::vector<GraftedLibrary*> libraries;
    std::uint64_t total = 0;
    for (auto& [path, library] : plan_.libraries) {
      libraries.push_back(&library);
      total += library.file->size();
    }
    std::ranges::sort(libraries, std::greater(), [](auto* one) { return one->file->size(); });
    Meter meter(options_.work, "hashing", total);
    parallel_for(libraries.size(), options_.work.threads, [&](std::size_t index) {
      auto& [graft, file, changes] = *libraries[index];
      Sha256 hash;
      file->stream(0, file->size(), [&](std::string_view bytes) {
        hash.update(bytes);
        meter.add(bytes.size());
      });
      graft.sha256 = hash.hex();
      graft.member = fmt::format(
          "{}/{}", folder_, graft_name(fs::path(file->name()).filename().native(), graft.sha256));
    });
  }

  /// Points a binary at the grafts that it needs, and frees it from libpython.
  void relink(const Binary& binary, const Tree& tree, elf::Changes& changes) const {
    for (const std::string& soname : binary.linkage.needed) {
      const auto library = tree.libraries.find(soname);
      if (library == tree.libraries.end() || policy_.provides(soname)) continue;
      if (is_libpython(soname)) {
        if (!changes.removed.insert(soname).second) continue;
        options_.work.warn({.message = fmt::format("removing {} from what {} needs: the "
                                                   "interpreter provides it",
                                                   soname, binary.path)});
      } else if (!library->second.in_wheel()) {
        const Graft& graft = plan_.libraries.at(library->second.binary->path).graft;
        changes.renamed.emplace(soname, fs::path(graft.member).filename());
      }
    }
  }

  ChangedMember change_member(const Tree& tree) const {
    const Binary& binary = *tree.root;
    ChangedMember member{binary.path};
    relink(binary, tree, member.changes);
    if (external_libraries(tree, policy_).empty()) {
      if (options_.may_patch) drop_build_folders(binary, member.changes);
      return member;
    }
    // How far a script lands from site-packages depends on the installation.
    const std::string_view scheme = data_scheme(binary.path);
    if (scheme == "scripts" && std::ranges::count(binary.path, '/') == 2) {
      member.name = fmt::format("{}.scripts/{}", wheel_.name().distribution, binary.file_name());
    } else if (!scheme.empty() && scheme != "platlib") {
      options_.work.warn({.message = fmt::format("{} is installed outside site-packages, where it "
                                                 "will not find its grafts",
                                                 binary.path),
                          .fix = "install it inside the package"});
    }
    member.changes.search_path = search_path_with_grafts(tree, member.name);
    return member;
  }

  /// It becomes a DT_RPATH, which also serves the libraries that this binary loads.
  std::string search_path_with_grafts(const Tree& tree, const std::string& name) const {
    const std::string path = installed_path(name);
    const auto leads_to_a_member = [&](const std::string& entry) {
      const auto folder = from_origin(entry, path);
      return folder && std::ranges::any_of(tree.libraries, [&](const auto& known) {
               return known.second.in_wheel() && (*folder / known.first).lexically_normal() ==
                                                     installed_path(known.second.binary->path);
             });
    };
    Strings entries;
    const auto add = [&](const std::string& entry) {
      if (std::ranges::count(entries, entry) == 0) entries.push_back(entry);
    };
    for (const std::string& entry : tree.root->linkage.search_path) {
      if (destination_of(entry, name) == Destination::site_packages || leads_to_a_member(entry)) {
        add(entry);
      }
    }
    if (is_within(path, site_packages)) {
      const fs::path way =
          (fs::path(site_packages) / folder_).lexically_relative(fs::path(path).parent_path());
      add(way == "." ? "$ORIGIN" : "$ORIGIN/" + way.string());
    }
    return join(entries, ":");
  }

  static void drop_build_folders(const Binary& binary, elf::Changes& changes) {
    Strings entries = binary.linkage.search_path;
    const auto dropped = std::erase_if(entries, [&](const std::string& entry) {
      return destination_of(entry, binary.path) == Destination::build_machine;
    });
    if (dropped == 0) return;
    std::erase(entries, "");
    changes.search_path = join(entries, ":");
    changes.as_runpath = binary.linkage.is_runpath;
  }

  const Wheel& wheel_;
  const Policy& policy_;
  const RepairOptions& options_;
  std::string folder_;
  GraftPlan plan_;
  /// The trees that each graft is part of.
  std::map<std::string, std::vector<std::pair<const Binary*, const Tree*>>> origins_;
};

}  // namespace

GraftPlan plan_grafts(const Wheel& wheel, const Audit& audit, const Policy& policy,
                      const RepairOptions& options) {
  return Planner(wheel, policy, options).plan(audit.trees);
}

std::string graft_name(std::string_view file_name, const Digest& sha256) {
  const std::string_view stem = file_name.substr(0, file_name.find('.'));
  const std::string mark = "-" + sha256.substr(0, 8);
  return fmt::format("{}{}{}", stem, stem.ends_with(mark) ? "" : mark,
                     file_name.substr(stem.size()));
}

}  // namespace felloe::wheel
