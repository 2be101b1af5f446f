#include "wheel/check_binaries.hpp"

#include <algorithm>

#include "wheel/audit.hpp"

namespace felloe::wheel {
namespace {

constexpr std::string_view retag = "let `felloe wheel repair` choose the tag";

class BinaryCheck {
 public:
  explicit BinaryCheck(const Wheel& wheel) : wheel_(wheel) {}

  Findings findings() && { return std::move(findings_); }

  /// Binaries for other platforms may be data, as long as some are for the wheel's own.
  void judge_tag(const std::string& tag, const std::vector<Binary>& binaries) {
    const Platform platform = parse_platform(tag);
    const std::optional<Policy> policy = policy_of(tag);
    if (tag == "linux_armv6l") return;  // PyPI takes it, but no policy says what it means.
    if (contains(tag, "linux") && !policy && (!platform.arch || !tag.starts_with("linux_"))) {
      findings_.push_back({"tag-unknown", Severity::error, "",
                           fmt::format("{} is not a Linux tag that felloe knows", tag),
                           "use a tag such as manylinux_2_28_x86_64"});
      return;
    }
    const std::vector<const Binary*> own = binaries_for(platform, binaries);
    bool has_any = false;
    for (const Binary& binary : binaries) {
      if (!arch_of(binary.linkage.target)) continue;
      has_any = true;
      if (std::ranges::count(own, &binary) > 0 || !misfits_.insert(&binary).second) continue;
      if (binary.is_extension || own.empty()) {
        add("tag-mismatch", binary, "does not fit the tag " + tag, retag);
      } else {
        warn("foreign-binary", binary, "is not for " + tag, "leave it out, unless it is data");
      }
    }
    if (!policy || !judged_.insert(policy->tag()).second) return;
    if (!has_any) {
      findings_.push_back({"no-binaries", Severity::warning, "",
                           fmt::format("the wheel is tagged {}, but has no binary", tag),
                           "see whether the build left its extension out, or empty"});
    }
    for (const Binary* binary : own) judge_policy(*binary, *policy);
  }

  /// A module needs one file that the wheel's Python looks for. Those for others do no harm.
  void judge_module_names(const std::vector<const Binary*>& binaries) {
    const Strings& abis = wheel_.name().abis;
    if (!abis.front().starts_with("cp")) return;
    std::map<std::string, const Binary*> lost;
    std::set<std::string> found;
    for (const Binary* binary : binaries) {
      if (!binary->is_extension) continue;
      const std::size_t dot = binary->path.find('.', binary->path.rfind('/') + 1);
      const std::string suffix = binary->path.substr(std::min(dot, binary->path.size()));
      const bool fits = !suffix.starts_with(".cpython-") ||
                        std::ranges::any_of(abis, [&](const std::string& abi) {
                          return suffix.starts_with(fmt::format(
                              ".cpython-{}-", abi.substr(std::min<std::size_t>(2, abi.size()))));
                        });
      if (fits) found.insert(binary->path.substr(0, dot));
      lost.emplace(binary->path.substr(0, dot), binary);
    }
    for (const auto& [module, binary] : lost) {
      if (found.contains(module)) continue;
      add("tag-python", *binary, "is named for another Python than " + join(abis, "."),
          "remove the old build folder, and build the wheel again");
    }
  }

  void judge_layout(const Binary& binary) {
    if (data_scheme(binary.path) == "purelib") {
      add("binary-in-purelib", binary, "is a binary in the purelib folder",
          "make the build install it to platlib");
    }
    if (binary.linkage.x86_level > 1) {
      warn("isa-extension", binary, fmt::format("needs x86-64-v{}", binary.linkage.x86_level),
           "compile with -march=x86-64, unless it is loaded only on processors that have this");
    }
    const Strings& search_path = binary.linkage.search_path;
    for (const std::string& entry : std::set(search_path.begin(), search_path.end())) {
      const Destination destination = destination_of(entry, binary.path);
      const std::string_view fix = "link with $ORIGIN-relative RPATHs only, or repair the wheel";
      if (destination == Destination::build_machine) {
        add("rpath-build-machine", binary, "looks for libraries in " + entry, fix);
      } else if (destination == Destination::system) {
        warn("rpath-system", binary, "looks for libraries in " + entry,
             "link without it, unless every user has that folder");
      } else if (destination == Destination::current_folder) {
        warn("rpath-relative", binary,
             fmt::format("looks for libraries in '{}', relative to the current folder", entry),
             fix);
      }
    }
  }

  /// Each library is judged as it would be loaded: first with the extensions, else by itself.
  void judge_libraries(std::vector<const Binary*> binaries, const Policy& policy,
                       ResolveOptions options, bool has_requirements) {
    Resolver resolver(binaries, std::move(options));
    std::set<std::string_view> needed;
    for (const Binary* binary : binaries) {
      needed.insert(binary->linkage.needed.begin(), binary->linkage.needed.end());
      bundled_.insert({binary->file_name(), binary->linkage.soname});
    }
    std::ranges::sort(binaries, {}, [&](const Binary* binary) {
      return std::tuple(!binary->is_extension, needed.contains(binary->file_name()), binary->path);
    });
    std::set<const Binary*> loaded;
    for (const Binary* binary : binaries) {
      if (!binary->is_extension && loaded.contains(binary)) continue;
      const Tree tree = resolver.resolve(*binary);
      judge_versions(*binary, tree);
      for (const auto& [soname, library] : tree.libraries) {
        if (library.binary != nullptr && loaded.insert(library.binary).second) {
          judge_versions(*library.binary, tree);
        }
      }
      for (const auto& [soname, library] : external_libraries(tree, policy)) {
        judge_missing(soname, tree, has_requirements);
      }
    }
  }

 private:
  void judge_policy(const Binary& binary, const Policy& policy) {
    const Strings beyond = unpromised_needs(binary, policy);
    if (beyond.empty()) return;
    add("tag-policy", binary,
        fmt::format("needs {}, which {} does not promise", join(beyond, ", "), policy.tag()),
        fmt::format("build on an older system, or {}", retag));
  }

  /// Whether it looks in a folder that other wheels install to. One below its own is a lost part
  /// of this wheel.
  bool looks_in_other_wheels(const Binary& binary) const {
    if (data_scheme(binary.path) == "data" && !is_loaded_first(binary)) return true;
    const std::string path = installed_path(binary.path);
    const std::string own = fs::path(path).parent_path();
    return std::ranges::any_of(binary.linkage.search_path, [&](const std::string& entry) {
      const auto found = from_origin(entry, path);
      if (!found) return false;
      const std::string folder = (*found / "").lexically_normal();
      if (!is_within(folder, site_packages)) return true;
      const std::string inside = folder.substr(site_packages.size() + 1);
      return (own == site_packages || !is_within(folder, own)) &&
             inside != wheel_.name().distribution + ".libs/" &&
             wheel_.archive().find_prefix(inside) == nullptr;
    });
  }

  /// Python code can load a plain library's dependencies before it, and often does.
  static bool is_loaded_first(const Binary& binary) {
    return binary.is_extension || !binary.linkage.interpreter.empty();
  }

  void judge_versions(const Binary& user, const Tree& tree) {
    for (const auto& [soname, versions] : user.linkage.versions) {
      const auto library = tree.libraries.find(soname);
      if (library == tree.libraries.end() || library->second.binary == nullptr) continue;
      const Binary& bundled = *library->second.binary;
      const std::set<std::string>& defined = bundled.linkage.defined_versions;
      for (const std::string& version : versions) {
        if (defined.empty() || defined.contains(version)) continue;
        if (!reported_.emplace(&user, version).second) continue;
        add("missing-version", user,
            fmt::format("needs version {}, which {} lacks", version, bundled.path),
            "bundle the build of that library that it was linked against");
      }
    }
  }

  void judge_missing(const std::string& soname, const Tree& tree, bool has_requirements) {
    const Binary& user = tree.user_of(soname);
    if (!reported_.emplace(&user, soname).second) return;
    const std::string needs = "needs " + soname;
    if (!user.links(soname)) {
      add("missing-companion", user,
          fmt::format("opens {} with dlopen, and will not find it", soname),
          "put it beside that library under that very name, as `felloe wheel repair` does",
          has_requirements && !bundled_.contains(soname) && looks_in_other_wheels(user)
              ? Severity::warning
              : Severity::error);
    } else if (bundled_.contains(soname)) {
      add("unreachable-library", user,
          needs + ", which is in the wheel, but not under that name on its RPATH",
          "give its file that very name, and add an $ORIGIN-relative RPATH that leads to it",
          is_loaded_first(*tree.root) ? Severity::error : Severity::warning);
    } else if (has_requirements &&
               (looks_in_other_wheels(user) || looks_in_other_wheels(*tree.root))) {
      warn("library-from-requirement", user, needs + ", and looks for it in another wheel",
           "make sure that a Requires-Dist provides it");
    } else {
      add("unresolved-library", user, needs + ", which neither the wheel nor its platform has",
          "run `felloe wheel repair`, or pass --exclude if something else provides it");
    }
  }

  void add(std::string rule, const Binary& binary, std::string_view text, std::string_view fix,
           Severity severity = Severity::error) {
    findings_.push_back({std::move(rule), severity, binary.path,
                         fmt::format("{} {}", binary.path, text), std::string(fix)});
  }

  void warn(std::string rule, const Binary& binary, std::string_view text, std::string_view fix) {
    add(std::move(rule), binary, text, fix, Severity::warning);
  }

  const Wheel& wheel_;
  Findings findings_;
  std::set<std::string> judged_;
  std::set<const Binary*> misfits_;
  std::set<std::string_view> bundled_;
  std::set<std::pair<const Binary*, std::string>> reported_;
};

/// The policy that provides the least: that of the oldest tag, or the newest one for plain `linux`.
Policy strictest_policy(const Name& name, const Arch& arch, Libc libc) {
  int minor = open_ended;
  for (const std::string& tag : name.platforms) {
    if (const Platform platform = parse_platform(tag); platform.libc == libc) {
      minor = std::min(minor, platform.minor);
    }
  }
  return {libc, minor, arch};
}

}  // namespace

Findings binary_findings(const Wheel& wheel, const std::vector<Binary>& binaries, Strings exclude,
                         bool has_requirements) {
  BinaryCheck check(wheel);
  for (const std::string& tag : wheel.name().platforms) check.judge_tag(tag, binaries);

  const Platform platform = with_libc(common_platform(wheel.name().platforms), binaries);
  const std::vector<const Binary*> own = binaries_for(platform, binaries);
  for (const Binary* binary : own) check.judge_layout(*binary);
  check.judge_module_names(own);
  if (!own.empty()) {
    const Libc libc = platform.libc.value_or(Libc::glibc);
    // No policy lists this name, but musl's loader answers to it itself.
    if (libc == Libc::musl) exclude.emplace_back("libc.so");
    check.judge_libraries(
        own, strictest_policy(wheel.name(), *platform.arch, libc),
        {.libc = libc, .exclude = exclude, .exclude_drivers = true, .companions = true},
        has_requirements);
  }
  return std::move(check).findings();
}

}  // namespace felloe::wheel
