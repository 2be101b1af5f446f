#pragma once

#include "wheel/finding.hpp"

namespace felloe::doctor {

struct Finding : wheel::Finding {
  std::string package;  ///< The wheel or installed package that it is about, if any.
};

using Findings = std::vector<Finding>;

}  // namespace felloe::doctor
