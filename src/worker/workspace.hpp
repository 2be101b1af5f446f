#pragma once

#include "batch/system.hpp"
#include "exec/container_engine.hpp"
#include "exec/host.hpp"
#include "store/cache_area.hpp"
#include "store/remote/remote.hpp"
#include "worker/cache/footprint.hpp"
#include "worker/cache/sources.hpp"
#include "worker/cache/toolchain.hpp"
#include "worker/environment.hpp"

namespace felloe::worker {

/// The shared cache, as the user named it.
struct RemoteCache {
  std::string location;  ///< Empty if there is none.
  bool read_only = false;
};

/// What the jobs of one project share on one machine. All of it is safe from several threads.
struct Workspace : Immovable {
  /// `secrets` names the secrets of every step: a job gets only its own.
  Workspace(fs::path project_folder, const exec::Host& executor,
            const std::set<std::string>& secrets, Exclusions exports,
            const RemoteCache& shared = {}, const batch::BatchSystem* system = nullptr);
  /// Keeps the cache to its size.
  ~Workspace();

  const fs::path project;
  const exec::Host& host;
  const batch::BatchSystem* batch;  ///< Null unless a job goes through one.
  const store::Store store;
  const store::Remote remote;
  store::FoldersInUse folders_in_use{store};
  InheritedEnv inherited_env;
  Exclusions exclusions;
  store::DigestMemo digests;
  Toolchain toolchain;
  RecentStates recent_states;

  /// Modules are loaded, and an engine is looked for, only once.
  const InheritedEnv& with_modules(const Strings& names);
  exec::ContainerEngine engine(const std::string& wanted, const Environment& env);

 private:
  std::mutex mutex_;
  std::map<Strings, InheritedEnv> by_modules_;
  std::map<Strings, exec::ContainerEngine> engines_;
};

}  // namespace felloe::worker
