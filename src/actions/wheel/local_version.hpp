// Local versions, such as +cu126.torch2.10, for the wheels of a matrix that would share a name.
//
// The plan knows which jobs nothing but their axes tells apart. Only a job knows whether the
// project has put those into the name by itself.
#pragma once

#include <span>

#include "pipeline/job.hpp"
#include "wheel/name.hpp"

namespace felloe::actions {

/// Where `label_by_axes` leaves its result among the action's keys.
inline constexpr std::string_view axis_labels_key = "axis-labels";

/// Notes in each of one step's jobs the labels that its wheels may need.
void label_by_axes(std::span<pipeline::Job> jobs);

/// The local version for a wheel that would be called `name`: its own, and then the `labels`.
/// Nothing if the name tells of each axis already.
std::optional<std::string> local_version_for(const wheel::Name& name, const Value& labels);

}  // namespace felloe::actions
