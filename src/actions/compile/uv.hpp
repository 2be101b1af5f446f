// Installing with uv where pip would: from the same places, with the same settings.
#pragma once

#include "actions/action.hpp"

namespace felloe::actions {

/// The one that felloe's package brought, the one beside felloe, or the one on the PATH of `env`.
std::optional<fs::path> find_uv(const Environment& env);
/// Throws an Error that says how to get it, if there is none.
fs::path require_uv(const Environment& env);
/// Where uv keeps what it has downloaded and unpacked for jobs.
fs::path uv_cache(const store::Store& store);
/// False if the job cannot write to uv's cache, or would leave a secret in it.
bool has_usable_uv_cache(const Context& context);

/// The options that pip has for its commands "install" and "wheel", as a table of texts for each.
Value pip_options(Context& context, const fs::path& python);
/// Gives `uv pip install` those of pip's `options` that choose packages or reach indexes. URLs may
/// hold passwords, so they go into its variables.
void configure_like_pip(Command& uv, const Value& options);

}  // namespace felloe::actions
