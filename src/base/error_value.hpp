// Diagnostics on their way from one felloe process to another.
#pragma once

#include "base/error.hpp"
#include "base/value.hpp"

namespace felloe {

/// Locations are left out: they belong to mistakes that are found before any job starts.
Value to_value(const std::vector<Diagnostic>& diagnostics);
std::vector<Diagnostic> diagnostics_from(const Value& value);

}  // namespace felloe
