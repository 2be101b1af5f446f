#include "worker/cache/snapshot.hpp"

#include "base/system.hpp"
#include "base/version.hpp"
#include "pipeline/template/holes.hpp"
#include "worker/omissions.hpp"

namespace felloe::worker {
namespace {

using Kind = CacheKey::Kind;

/// "x86_64, glibc 2.36, debian 12"
const std::string& platform() {
  static const std::string described = fmt::format("{}, {}, {} {}", machine_name(), libc_version(),
                                                   os_release("ID"), os_release("VERSION_ID"));
  return described;
}

void add_files(CacheKey& key, Kind kind, const store::Tree& files) {
  for (const store::TreeEntry& file : files) {
    key.add(kind, file.path,
            file.is_link() ? "link " + file.content
                           : fmt::format("{:o} {}", file.status.permissions, file.content));
  }
}

void add_git(CacheKey& key, const GitState& git) {
  key.add(Kind::fact, "the version from git", git.described);
  key.add(Kind::fact, "the git commit, tags or index",
          Sha256()
              .field(git.prefix)
              .field(git.head)
              .field(git.tags)
              .field(git.shallow)
              .field(git.index)
              .field(git.modified)
              .hex());
}

void add_upstream(CacheKey& key, const JobContext& context) {
  for (const auto& [need, folder, result] : context.upstream) {
    key.add(Kind::upstream, need->id, result.digest + (need->named ? " named" : ""));
    if (need->named && pipeline::has_hole(context.job->keys, "steps." + need->step + ".log")) {
      key.add(Kind::fact, "the log of " + need->id,
              context.workspace.digests.digest(context.paths.project / result.log));
    }
  }
}

void add_environment(CacheKey& key, const JobContext& context, const Strings& replaced_variables) {
  const pipeline::Job& job = *context.job;
  key.add(Kind::fact, "the platform", job.spec.in_container ? machine_name() : platform());
  for (const auto& [name, identity] : context.toolkits.identities) {
    key.add(Kind::fact, name, identity);
  }
  const Environment& keyed = context.inherited_env->keyed;
  const Strings portable = job.spec.in_container ? portable_names(keyed) : Strings();
  for (const auto& [name, value] : keyed) {
    const bool reaches_it = !job.spec.in_container || contains(portable, name);
    const bool is_replaced = job.keys["env"][name].is_string() ||
                             contains(replaced_variables, name) ||
                             contains(context.toolkits.replaced_variables, name);
    if (reaches_it && !is_replaced) key.add(Kind::variable, name, value);
  }
  if (!job.spec.in_container) key.add_settings("modules", job.keys["modules"]);
  for (const char* name : {"mounts", "user", "network", "cap-add", "args"}) {
    if (job.spec.in_container) {
      key.add_settings(fmt::format("container.{}", name), job.keys["container"][name]);
    }
  }
}

/// A test that passed on one kind of GPU, or on none, says nothing of another.
void add_hardware(CacheKey& key, const JobContext& context) {
  const pipeline::Job& job = *context.job;
  const pipeline::GpuDemand& demand = job.spec.gpus;
  if (job.spec.nodes > 1) key.add(Kind::fact, "its nodes", std::to_string(job.spec.nodes));
  if (demand.max > 0) {
    key.add(Kind::fact, "the number of its GPUs",
            demand.min == demand.max ? std::to_string(demand.min)
                                     : fmt::format("{} to {}", demand.min, demand.max));
  }
  // A batch system has ways of its own to ask for hardware.
  if (demand.max == 0 && !job.is_batch()) return;
  std::set<std::string> kinds;
  for (const gpu::Device& device : context.gpus) {
    kinds.insert(fmt::format("{} {}", vendor_name(device.vendor), device.arch));
  }
  const batch::Hardware hardware = job.is_batch()
                                       ? context.workspace.batch->hardware(job)
                                       : batch::Hardware{join({kinds.begin(), kinds.end()}, ", ")};
  key.add(Kind::fact, "its GPUs", hardware.gpus);
  for (const auto& [name, value] : hardware.variables) key.add(Kind::variable, name, value);
}

}  // namespace

bool Snapshot::same_files(const Snapshot& earlier, const std::set<std::string>& own) const {
  const auto counts = [&](const store::TreeEntry& file) {
    return !own.contains(project / file.path) ||
           contains(earlier.inputs.files, file.path, &store::TreeEntry::path);
  };
  return source == earlier.source &&
         std::ranges::equal(inputs.files | std::views::filter(counts), earlier.inputs.files);
}

Snapshot take_snapshot(const JobContext& context, const actions::ActionInputs& inputs) {
  Workspace& workspace = context.workspace;
  Snapshot snapshot{.project = workspace.project};
  if (const auto& source = inputs.source) {
    snapshot.source = hash_source(source->folder, workspace.exclusions, workspace.digests);
    take_out(snapshot.source, source->folder, workspace.project, context.keys["inputs"].strings());
    if (source->git_version ? *source->git_version
                            : mentions_git(snapshot.source, source->folder, source->build_script)) {
      snapshot.git = read_git_state(source->folder);
    }
  }
  Strings patterns = context.keys["inputs"].strings();
  append(patterns, inputs.globs);
  // Upstream outputs are in the key by their digests, and `out` may hold anything.
  std::erase_if(patterns, [&](const std::string& pattern) {
    return is_within(pattern, workspace.exclusions.own.front());
  });
  if (!patterns.empty()) {
    snapshot.inputs =
        hash_inputs(workspace.project, patterns, workspace.exclusions, workspace.digests);
  }
  return snapshot;
}

Toolchain::Fingerprints fingerprint_tools(JobContext& context,
                                          const actions::ActionInputs& inputs) {
  if (inputs.tools) return *inputs.tools;
  if (!inputs.builds && context.wants_watch()) return {};
  return *context.workspace.toolchain.compilers(context, inputs);
}

CacheKey make_key(JobContext& context, const actions::ActionInputs& inputs,
                  const Snapshot& snapshot) {
  const pipeline::Job& job = *context.job;
  CacheKey key(context.paths.project);
  key.add(Kind::fact, "felloe's version", version());
  key.add(Kind::fact, "the job", job.id);
  key.add(Kind::fact, "the action", job.action);
  for (const auto& [name, value] : inputs.facts) key.add(Kind::fact, name, value);
  add_files(key, Kind::source, snapshot.source);
  add_files(key, Kind::input, snapshot.inputs.files);
  if (snapshot.git) add_git(key, *snapshot.git);
  add_upstream(key, context);
  if (inputs.self_described) return key;

  if (context.wants_watch()) key.add(Kind::fact, "whether it is watched", "yes");
  add_environment(key, context, inputs.replaced_variables);
  add_hardware(key, context);
  // With their holes open: paths and the job's size stay out, and upstream jobs count by digest.
  for (const std::string& name : Strings{job.action, "env", "cwd"}) {
    key.add_settings(name, job.keys[name]);
  }
  for (const auto& [name, fingerprint] : fingerprint_tools(context, inputs)) {
    key.add(Kind::tool, name, fingerprint);
  }
  return key;
}

bool make_private_copy(const JobContext& context, const actions::Source& source,
                       const Snapshot& snapshot) {
  refuse_lfs_pointers(context, source, snapshot.source);
  // A repository needs the folders above the source too, and the copy is then a symlink into those.
  const std::string prefix = snapshot.git ? snapshot.git->prefix : "";
  const fs::path top = source.copy.native() + (prefix.empty() ? "" : "-tree");
  const bool as_hashed = copy_source(snapshot.source, source.folder, top / prefix);
  if (top != source.copy) fs::create_directory_symlink(top.filename() / prefix, source.copy);
  if (source.copy != context.paths.work) {
    fs::create_directory_symlink(source.copy, context.paths.work);
  }
  Strings checked_out;
  for (const Submodule& submodule : submodules_of(snapshot.source, source.folder)) {
    make_folders(top / prefix / submodule.path);
    if (!submodule.is_empty) checked_out.push_back(submodule.name);
  }
  if (snapshot.git) write_git_state(*snapshot.git, top, checked_out);
  if (current_umask() != usual_umask) store::settle_permissions(top);
  return as_hashed;
}

}  // namespace felloe::worker
