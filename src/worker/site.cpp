#include "worker/site.hpp"

#include "worker/layout.hpp"

namespace felloe::worker {

Site::Site(fs::path project_folder, const exec::Host& executor,
           const std::set<std::string>& secrets, Exclusions exports, RemoteCache shared)
    : project(std::move(project_folder)),
      host(executor),
      remote_cache(std::move(shared)),
      store(store::default_folder()),
      remote(remote_cache.location, remote_cache.read_only, store, inherited_environment()),
      inheritance(inherited_environment(), secrets),
      exclusions(std::move(exports)),
      digests(state_folder(project) / "digests"),
      toolchain(digests) {
  exclusions.own = {state_folder(project), store.folder(), fs::weakly_canonical(store.folder())};
  if (!remote.folder().empty()) exclusions.own.push_back(remote.folder());
}

}  // namespace felloe::worker
