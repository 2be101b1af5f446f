// Measured numbers, as programs print them and as people read them.
#pragma once

#include "base/utility.hpp"

namespace felloe {

/// The whole of `text` as a finite decimal number: "12", "+0.5", "1.5e3", or Fortran's "1.5D+03".
std::optional<double> parse_number(std::string_view text);

/// To four digits, but a whole part of up to nine is kept whole: "0.1235", "51234", "1.235e+12".
std::string format_number(double number);

/// There must be at least one.
double median(std::vector<double> numbers);

}  // namespace felloe
