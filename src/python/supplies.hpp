// Installing a Python that the machine lacks.
#pragma once

#include "toolkit/installations.hpp"

namespace felloe::python {

/// Each puts `bin/python3` into the installation. `version` is as `as_version` gives it.
toolkit::Supply conda_supply(const std::string& version, const store::Store& store);
toolkit::Supply uv_supply(const std::string& version, const fs::path& uv);

/// The name of both supplies.
inline std::string supply_name(const std::string& version) { return "python-" + version; }

}  // namespace felloe::python
