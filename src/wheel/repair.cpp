// Two passes over the input. The first verifies and hashes every member and reads the binaries;
// from that alone the grafts, the ELF edits and the tags follow. The second writes the output,
// copying what is unchanged as it is and applying the edits while the rest streams by.
#include "wheel/repair.hpp"

#include <algorithm>
#include <future>

#include "base/patch.hpp"
#include "base/process.hpp"
#include "base/units.hpp"
#include "wheel/graft.hpp"
#include "wheel/metadata.hpp"
#include "wheel/pack.hpp"
#include "wheel/sbom.hpp"
#include "wheel/scan.hpp"
#include "wheel/target.hpp"
#include "zip/faults.hpp"
#include "zip/member.hpp"

namespace felloe::wheel {
namespace {

constexpr std::uint16_t executable = 0755;

Findings record_errors(const Wheel& input, const Contents& contents) {
  Findings findings = record_findings(input, contents.hashes);
  std::erase_if(findings, [](const Finding& one) { return one.severity != Severity::error; });
  return findings;
}

void warn_of_stale_record(const Findings& findings, const Work& work) {
  if (findings.empty()) return;
  Diagnostic warning{.message = "RECORD is stale, and is written anew: " + findings[0].message};
  if (findings.size() > 1) warning.notes = {"and " + counted(findings.size() - 1, "other fault")};
  work.warn(warning);
}

Repaired copy_pure(const Wheel& input, const RepairOptions& options) {
  const fs::path target = options.out_folder / input.name().file_name();
  if (std::error_code ignored; !fs::equivalent(input.path(), target, ignored)) {
    PendingFile output = pending_output(target, options.spared);
    File::open(input.path()).stream([&](std::string_view bytes) { output.file().write(bytes); });
    output.commit(target);
  }
  return {.wheel = target, .pure = true};
}

void require_valid_suffix(const std::string& suffix) {
  const bool is_metadata = suffix.ends_with(".dist-info") || suffix.ends_with(".data");
  if (!is_metadata && !contains(suffix, ":") && zip::name_flaw("x" + suffix + "/x").empty()) return;
  throw Error("'{}' cannot end the name of the folder for grafts", suffix)
      .fix("use a suffix such as .libs")
      .usage();
}

void require_no_changes(const GraftPlan& plan) {
  for (const auto& [name, member] : plan.members) {
    if (member.changes == elf::Changes{}) continue;
    throw Error("{} has to be patched, which was ruled out", name).fix("drop `--patcher none`");
  }
}

/// Stands in for a program that has moved into site-packages to be near its grafts.
std::string launcher_for(const std::string& program) {
  return fmt::format(R"(#!python
import os
import sys
import sysconfig

if __name__ == "__main__":
    program = os.path.join(sysconfig.get_path("platlib"), "{}")
    os.execv(program, sys.argv)
)",
                     replace_all(program, "\"", "\\\""));
}

/// `strip` cannot work on a stream, and must come first: it may not survive an edited file.
std::unique_ptr<FileSource> stripped(Source& binary, const fs::path& program) {
  const TempFolder folder;
  const fs::path copy = folder.path() / fs::path(binary.name()).filename();
  File file = File::create(copy);
  binary.stream(0, binary.size(), [&](std::string_view bytes) { file.write(bytes); });
  file.close();
  const Captured result = capture({.argv = {program, "-s", copy}, .env = {}});
  if (result.status.ok()) return std::make_unique<FileSource>(copy);
  throw Error("cannot strip {}: {} {}", binary.name(), program.string(), result.status.describe())
      .note(std::string(trim(result.errors)))
      .fix("use a `strip` that knows this architecture, or drop --strip");
}

void log_changes(const std::string& name, const elf::Changes& changes, const Work& work) {
  for (const auto& [old, soname] : changes.renamed) {
    work.log(fmt::format("{}: needs {} instead of {}", name, soname, old));
  }
  if (changes.search_path) work.log(fmt::format("{}: RPATH is '{}'", name, *changes.search_path));
}

/// Writes the wheel that a plan describes.
class Output {
 public:
  Output(const Wheel& input, const GraftPlan& plan, const RepairOptions& options, Packer& packer)
      : input_(input), plan_(plan), options_(options), packer_(packer) {}

  void add_members() {
    std::set<std::string> replaced;
    for (const auto& [path, library] : plan_.libraries) replaced.insert(library.graft.member);
    for (const zip::Entry* entry : members_to_pack(input_, false)) {
      if (replaced.contains(entry->name)) continue;
      const auto member = plan_.members.find(entry->name);
      if (member == plan_.members.end() ||
          (member->second.changes == elf::Changes{} && options_.strip.empty())) {
        packer_.copy(*entry, entry->name);
      } else {
        add_changed(*entry, member->second);
      }
    }
  }

  void add_grafts() {
    // By name, so that the order does not depend on where they were found. Copies become one.
    std::map<std::string, const GraftedLibrary*> grafts;
    for (const auto& [path, library] : plan_.libraries) {
      grafts.emplace(library.graft.member, &library);
    }
    for (const auto& [name, library] : grafts) {
      options_.work.log(fmt::format("grafting {} ({}) as {}", library->graft.path.string(),
                                    format_size(library->file->size()), name));
      add_binary(name, executable, *library->file, library->changes, library);
    }
  }

  void add_dist_info(const std::string& wheel_file, const std::optional<std::string>& sbom) {
    const std::string sbom_name = input_.dist_info() + std::string(sbom_file);
    for (const zip::Entry* entry : members_to_pack(input_, true)) {
      if (entry->name == input_.dist_info() + "WHEEL") {
        packer_.add_text(entry->name, wheel_file);
      } else if (!sbom || entry->name != sbom_name) {
        packer_.copy(*entry, entry->name);
      }
    }
    if (sbom) packer_.add_text(sbom_name, *sbom);
  }

 private:
  void add_changed(const zip::Entry& entry, const ChangedMember& member) {
    if (member.name != entry.name) {
      if (input_.archive().find(member.name)) {
        throw Error("cannot move {} to {}, which is taken", entry.name, member.name)
            .fix("rename one of them");
      }
      packer_.add_text(entry.name, launcher_for(member.name), entry.permissions);
    }
    zip::MemberSource original(input_.archive(), entry);
    const std::uint16_t permissions = member.name == entry.name ? entry.permissions : executable;
    add_binary(member.name, permissions, original, member.changes, nullptr);
  }

  void add_binary(const std::string& name, std::uint16_t permissions, Source& original,
                  const elf::Changes& changes, const GraftedLibrary* grafted) {
    if (options_.verbose) log_changes(name, changes, options_.work);
    const auto copy = options_.strip.empty() ? nullptr : stripped(original, options_.strip);
    Source& file = copy ? *copy : original;
    const Patch patch =
        changes == elf::Changes{} ? Patch(file.size()) : elf::rewrite(file, changes);
    PatchedSource result(file, patch);
    const auto content = [&](const ByteSink& sink) {
      result.stream(0, result.size(), sink);
      if (grafted) grafted->file->require_unchanged();
    };
    // What `strip` makes of a file is not known from the file alone.
    const Digest identity =
        grafted && !copy ? Sha256().field(grafted->graft.sha256).field(patch.digest()).hex() : "";
    packer_.add({name, permissions, result.size(), content, identity});
  }

  const Wheel& input_;
  const GraftPlan& plan_;
  const RepairOptions& options_;
  Packer& packer_;
};

PackOptions pack_options(const Name& name, const GraftPlan& plan, const RepairOptions& options) {
  PackOptions pack{.target = options.out_folder / name.file_name(),
                   .spared = options.spared,
                   .compression = {.fast = options.fast},
                   .recompress = options.level ? Recompress::all : Recompress::stored,
                   .list_folders = true,
                   .source_date_epoch = options.source_date_epoch,
                   .store = options.store};
  if (options.level) pack.compression.level = *options.level;
  for (const auto& [path, library] : plan.libraries) pack.added_size += library.file->size();
  return pack;
}

Repaired write(const Wheel& input, const Contents& contents, const GraftPlan& plan,
               const Strings& platforms, const RepairOptions& options) {
  Name name = input.name();
  std::string wheel_file = input.read_metadata("WHEEL");
  if (options.update_tags) {
    if (std::ranges::count(name.platforms, "any") > std::ranges::count(platforms, "any")) {
      wheel_file = with_field(wheel_file, "Root-Is-Purelib", {"false"});
    }
    name.platforms = platforms;
    wheel_file = with_field(wheel_file, "Tag", name.tags());
    std::ranges::sort(name.platforms);
  }
  const PackOptions pack = pack_options(name, plan, options);
  Repaired repaired{.wheel = pack.target};
  Strings paths;
  for (const auto& [path, library] : plan.libraries) {
    paths.push_back(path);
    repaired.grafts.push_back(library.graft);
  }

  Packer packer(input, contents.hashes, pack, options.work);
  // Package managers take a good part of a second to answer.
  auto sbom = std::async(std::launch::async, make_sbom, name, paths);
  Output output(input, plan, options, packer);
  output.add_members();
  output.add_grafts();
  output.add_dist_info(wheel_file, sbom.get());
  packer.finish(input.dist_info());
  return repaired;
}

}  // namespace

Repaired repair(const fs::path& wheel, const RepairOptions& options) {
  require_valid_suffix(options.lib_suffix);
  const Wheel input(wheel);
  const Platform platform = requested_platform(input.name(), options.plat);
  const Contents contents = scan(input, {.hashes = true, .binaries = true}, options.work);
  const Findings stale = record_errors(input, contents);
  if (options.allow_pure && is_pure(input, contents.binaries)) {
    if (stale.empty()) return copy_pure(input, options);
    warn_of_stale_record(stale, options.work);
    return {.wheel = write(input, contents, {}, {"any"}, options).wheel, .pure = true};
  }

  const Audit audited = audit(input, contents.binaries,
                              {.platform = platform,
                               .search = options.search,
                               .exclude = options.exclude,
                               .exclude_drivers = true,
                               .check_isa = options.check_isa},
                              options.work);
  const std::set<std::string>& excluded = audited.resolver->excluded();
  for (const std::string& soname : excluded) {
    options.work.log(fmt::format("leaving {} to the system", soname));
  }
  const Target target = choose_target(input.name(), audited, options);
  const GraftPlan plan = plan_grafts(input, audited, target.policy, options);
  if (!options.may_patch) require_no_changes(plan);
  warn_of_stale_record(stale, options.work);
  Repaired repaired = write(input, contents, plan, target.platforms, options);
  repaired.excluded.assign(excluded.begin(), excluded.end());
  return repaired;
}

}  // namespace felloe::wheel
