#pragma once

#include <vector>

#include "base/units.hpp"

namespace felloe::report {

struct Tick {
  Duration at;
  std::string label;
};

/// Round times for a chart's axis, from 0 to the first at or after `end`; about `count` at most.
std::vector<Tick> time_ticks(Duration end, int count);

/// The same for numbers.
std::vector<double> number_ticks(double end, int count);

}  // namespace felloe::report
