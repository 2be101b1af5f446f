#pragma once

#include "base/process/env.hpp"
#include "base/text.hpp"

namespace felloe::exec {

/// `env` after `module purge` and `module load NAMES`, with Lmod or Environment Modules. Throws an
/// Error if one cannot be loaded.
Environment load_modules(const Strings& names, const Environment& env);
/// `env` after `module purge`, and also without those of `names` that the site has made sticky.
Environment unload_modules(const Strings& names, const Environment& env);

}  // namespace felloe::exec
