#include "worker/cache_upkeep.hpp"

#include "actions/compile/uv.hpp"
#include "store/size_limit.hpp"

namespace felloe::worker {

std::optional<Diagnostic> prune_uv_cache(const store::Store& store) {
  const fs::path folder = actions::uv_cache(store);
  const auto uv = actions::find_uv(inherited_environment());
  if (!uv || !is_folder(folder)) return std::nullopt;
  const Captured done = capture({{*uv, "cache", "prune", "--no-config", "--cache-dir", folder}});
  if (done.status.ok()) return std::nullopt;
  return Diagnostic{.message = "uv could not tidy " + folder.string(),
                    .notes = {std::string(trim(done.errors))}};
}

void keep_cache_to_size(const store::Store& store, store::FoldersInUse& in_use) noexcept {
  try {
    const bool tools_ran = in_use.release();
    if (store.bytes_added() == 0 && !tools_ran) return;
    store::keep_to_size(store, store::chosen_limit(store).value_or(store::usual_limit), tools_ran);
  } catch (const std::exception&) {
    return;
  }
}

}  // namespace felloe::worker
