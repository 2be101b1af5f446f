#pragma once

#include "base/value.hpp"
#include "wheel/addition.hpp"

namespace felloe::actions {

/// The value of `wheel.add`: a list of "FROM=TO" and of `{ from, to, search, optional }`. Relative
/// paths start at `project`. Throws an Error for anything else.
std::vector<wheel::Addition> read_additions(const Value& value, const fs::path& project);

}  // namespace felloe::actions
