// The part of `check` that judges binaries: their tags, their libraries and their RPATHs.
#pragma once

#include <vector>

#include "wheel/binary.hpp"
#include "wheel/finding.hpp"
#include "wheel/wheel.hpp"

namespace felloe::wheel {

/// `has_requirements` says whether other wheels are installed with this one.
Findings binary_findings(const Wheel& wheel, const std::vector<Binary>& binaries, Strings exclude,
                         bool has_requirements);

}  // namespace felloe::wheel
