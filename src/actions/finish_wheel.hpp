#pragma once

#include "actions/action.hpp"

namespace felloe::actions {

/// Takes a wheel as its build left it into `out`: renamed, repaired and checked as the keys of the
/// `wheel` action ask. `built` is used up. Adds what there is to report to `product`.
void finish_wheel(Context& context, const fs::path& built, Product& product);

/// Throws an Error for a name, version or platform that would fail only once the wheel is built.
void check_wheel_key(const std::string& path, const Value& value);

}  // namespace felloe::actions
