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
  void judge_tag(const std::string& tag, const std::vector<const Binary*>& binaries) {
    const Platform platform = parse_platform(tag);
    if (!platform.arch && contains(tag, "linux")) return;
    const std::vector<const Binary*> own = binaries_for(platform, binaries);
    for (const Binary* binary : binaries) {
      if (std::ranges::count(own, binary) > 0 || !misfits_.insert(binary).second) continue;
      if (binary->is_extension || own.empty()) {
        add("tag-mismatch", *binary, "does not fit the tag " + tag, retag);
      } else {
        warn("foreign-binary", *binary, "is not for " + tag, "leave it out, unless it is data");
      }
    }
    if (!platform.arch || !platform.libc) return;
    const Policy policy(*platform.libc, platform.minor, *platform.arch);
    if (!judged_.insert(policy.tag()).second) return;
    for (const Binary* binary : own) judge_policy(*binary, policy);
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
        warn("rpath-system", binary, "looks for libraries in " + entry, fix);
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
      for (const auto& [soname, library] : tree.libraries) loaded.insert(library.binary);
      for (const auto& [soname, library] : external_libraries(tree, policy)) {
        judge_missing(soname, tree, has_requirements);
      }
    }
  }

  static std::vector<const Binary*> binaries_for(const Platform& platform,
                                                 std::vector<const Binary*> binaries) {
    std::erase_if(binaries, [&](const Binary* binary) {
      const std::optional<Libc> libc = libc_of(binary->linkage, binary->path);
      return arch_of(binary->linkage.target) != platform.arch ||
             (libc && platform.libc && libc != platform.libc);
    });
    return binaries;
  }

 private:
  void judge_policy(const Binary& binary, const Policy& policy) {
    Strings beyond = disallowed_versions(binary, policy);
    for (const auto& [soname, symbols] : forbidden_symbols(binary, policy)) {
      beyond.insert(beyond.end(), symbols.begin(), symbols.end());
    }
    if (binary.uses_fpectl) beyond.emplace_back("PyFPE_jbuf");
    if (binary.uses_ucs2) beyond.emplace_back("a UCS2 Python");
    if (beyond.empty()) return;
    add("tag-policy", binary,
        fmt::format("needs {}, which {} does not promise", join(beyond, ", "), policy.tag()),
        fmt::format("build on an older system, or {}", retag));
  }

  /// Whether an RPATH names a folder in site-packages that is not this wheel's.
  bool looks_in_other_wheels(const Binary& binary) const {
    return std::ranges::any_of(binary.linkage.search_path, [&](const std::string& entry) {
      if (destination_of(entry, binary.path) != Destination::site_packages) return false;
      const fs::path folder =
          (*from_origin(entry, installed_path(binary.path)) / "").lexically_normal();
      return folder != "." && !wheel_.archive().find_prefix(folder.native());
    });
  }

  void judge_missing(const std::string& soname, const Tree& tree, bool has_requirements) {
    const Binary& user = tree.user_of(soname);
    if (!reported_.emplace(&user, soname).second) return;
    const std::string needs = "needs " + soname;
    if (bundled_.contains(soname)) {
      // Python code can load a plain library's dependencies first, and often does.
      add("unreachable-library", user, needs + ", which is in the wheel but not on its RPATH",
          "add an $ORIGIN-relative RPATH that leads to it",
          tree.root->is_extension ? Severity::error : Severity::warning);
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
  int minor = 999;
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
  std::vector<const Binary*> known;
  for (const Binary& binary : binaries) {
    if (arch_of(binary.linkage.target)) known.push_back(&binary);
  }
  BinaryCheck check(wheel);
  for (const std::string& tag : wheel.name().platforms) check.judge_tag(tag, known);

  Platform platform = common_platform(wheel.name().platforms);
  for (const Binary* binary : BinaryCheck::binaries_for(platform, known)) {
    if (!platform.libc) platform.libc = libc_of(binary->linkage, binary->path);
  }
  const std::vector<const Binary*> own = BinaryCheck::binaries_for(platform, known);
  for (const Binary* binary : own) check.judge_layout(*binary);
  if (!own.empty()) {
    const Libc libc = platform.libc.value_or(Libc::glibc);
    // No policy lists this name, but musl's loader answers to it itself.
    if (libc == Libc::musl) exclude.emplace_back("libc.so");
    check.judge_libraries(own, strictest_policy(wheel.name(), *platform.arch, libc),
                          {.libc = libc, .exclude = exclude, .exclude_drivers = true},
                          has_requirements);
  }
  return std::move(check).findings();
}

}  // namespace felloe::wheel
