#include "worker/workspace.hpp"

#include "exec/modules.hpp"
#include "worker/cache_upkeep.hpp"
#include "worker/layout.hpp"

namespace felloe::worker {

Workspace::Workspace(fs::path project_folder, const exec::Host& executor,
                     const std::set<std::string>& secrets, Exclusions exports,
                     const RemoteCache& shared, const batch::BatchSystem* system)
    : project(std::move(project_folder)),
      host(executor),
      batch(system),
      store(store::default_folder()),
      remote(shared.location, shared.read_only, store, inherited_environment()),
      inherited_env(inherited_environment(), secrets),
      exclusions(std::move(exports)),
      digests(state_folder(project) / "digests"),
      toolchain(digests) {
  exclusions.own = {state_folder(project), fs::weakly_canonical(state_folder(project)),
                    store.folder(), fs::weakly_canonical(store.folder())};
  if (!remote.folder().empty()) exclusions.own.push_back(remote.folder());
}

Workspace::~Workspace() { keep_cache_to_size(store, folders_in_use); }

const InheritedEnv& Workspace::with_modules(const Strings& names) {
  const std::scoped_lock lock(mutex_);
  if (const auto known = by_modules_.find(names); known != by_modules_.end()) return known->second;
  InheritedEnv loaded =
      inherited_env.after_modules(exec::load_modules(names, inherited_env.everything),
                                  exec::unload_modules(names, inherited_env.everything));
  // A module may be edited under the same name.
  for (const std::string& file : split(get_env("_LMFILES_", loaded.everything).value_or(""), ':')) {
    loaded.keyed["LOADEDMODULES"] += fmt::format(" {:.12}", digests.digest(file));
  }
  return by_modules_.emplace(names, std::move(loaded)).first->second;
}

exec::ContainerEngine Workspace::engine(const std::string& wanted, const Environment& env) {
  const Strings situation{wanted, get_env("PATH", env).value_or("")};
  const std::scoped_lock lock(mutex_);
  if (const auto known = engines_.find(situation); known != engines_.end()) return known->second;
  return engines_.emplace(situation, exec::ContainerEngine::find(wanted, env)).first->second;
}

}  // namespace felloe::worker
