// The faults for which a wheel is turned away at the door. Whether it then loads is for `check`.
#pragma once

#include "wheel/scan.hpp"

namespace felloe::wheel {

/// Why pip or uv could not install the wheel. Damage to its members is left to `scan`.
std::vector<Diagnostic> installer_refusals(const Wheel& wheel);

/// Why PyPI would not take the wheel from a project whose files may have `max_size` bytes. It reads
/// every member, and throws an Error for a damaged one.
std::vector<Diagnostic> pypi_refusals(const Wheel& wheel, std::uint64_t max_size, const Work& work);

}  // namespace felloe::wheel
