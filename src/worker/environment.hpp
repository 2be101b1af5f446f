// Which variables a job gets. docs/cache.md lists the same names.
#pragma once

#include <set>

#include "base/env.hpp"
#include "base/value.hpp"

namespace felloe::worker {

/// The inherited variables, sorted by what a job may see of them. Secrets are in none of these.
struct Inheritance {
  Environment everything;  ///< For jobs that are not cached.
  Environment keyed;       ///< They steer compilers, so they enter the key.
  Environment cached;  ///< For cached jobs: the keyed ones, and those that cannot change an output.

  Inheritance(Environment inherited, const std::set<std::string>& secrets);
};

/// Applies a step's `env`, whose holes have been filled.
void apply_env(Environment& env, const Value& step_env);

}  // namespace felloe::worker
