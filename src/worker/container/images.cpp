#include "worker/container/images.hpp"

namespace felloe::worker {
namespace {

exec::ContainerEngine engine_of(JobContext& context) {
  Environment env = context.inherited_env->everything;
  exec::ContainerEngine engine =
      context.workspace.engine(context.keys["container"]["engine"].string_or(""), env);
  for (const std::string& name : context.job->spec.secrets) {
    if (const auto value = get_env(name)) env[name] = *value;
  }
  engine.env = std::move(env);
  return engine;
}

/// Hashing an unpacked image would take as long as a build.
Digest digest_of(Workspace& workspace, const fs::path& path) {
  return is_folder(path) ? store::stat_digest(store::scan_tree(path))
                         : workspace.digests.digest(path);
}

}  // namespace

Images::Images(JobContext& context)
    : engine(engine_of(context)),
      context_(context),
      store_{engine, context.paths.project,
             store::containers_folder(context.workspace.store) / "images",
             context.workspace.store.scratch_folder(),
             [&context](const fs::path& path) { return digest_of(context.workspace, path); }} {
  if (engine.kind == exec::ContainerEngine::Kind::apptainer && !context.slot.only_looks) {
    context.workspace.folders_in_use.add(store_.folder);
  }
}

exec::Image Images::get(const std::string& name) const {
  for (const Upstream& other : context_.upstream) {
    const Value& facts = other.result.facts;
    if (facts["image"] != name) continue;
    // Whatever has that tag here may be an older build.
    const std::string& id = facts["image_id"].string();
    const Strings pushed = facts["pushed"].strings();
    auto built = find(id);
    if (!built && pushed.empty() && !context_.slot.only_looks) {
      throw Error("the image of {} is not in this machine's {}", other.need->id,
                  engine.program.filename().string())
          .fix("set image.push = true, with a tag in a registry");
    }
    if (!built) built = find_or_pull(pushed.empty() ? id : pushed.front());
    built->name = name;
    return *built;
  }
  return find_or_pull(name);
}

exec::Image Images::find_or_pull(const std::string& name) const {
  if (auto image = find(name)) return *image;
  if (context_.slot.only_looks) {
    throw Error("the image {} has to be pulled first", name).rule(std::string(not_set_up));
  }
  return store_.pull(name, context_.log_file(), context_.deadline());
}

}  // namespace felloe::worker
