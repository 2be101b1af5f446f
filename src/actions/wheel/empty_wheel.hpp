// Wheels that hold nothing but metadata.
#pragma once

#include "actions/compile/venv.hpp"
#include "actions/wheel/wheel_spec.hpp"

namespace felloe::actions {

/// Writes a pure wheel with this METADATA and an empty RECORD into `folder`, and returns it.
fs::path write_empty_wheel(const fs::path& folder, const std::string& metadata);

/// For `felloe lock`: leaves in `out` an empty wheel that requires what the job's wheel will, so
/// that the jobs which install it can be resolved. `build` is the command that would build it, and
/// `hooks` the backend's folder. False if only a build can tell. It does nothing if no job needs
/// that.
bool outline_wheel(Context& context, const WheelSpec& spec, const Venv& venv, Command build,
                   const fs::path& hooks);

}  // namespace felloe::actions
