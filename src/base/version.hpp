#pragma once

#include <string_view>

namespace felloe {

/// This release of felloe, such as "0.1.0".
std::string_view version();

}  // namespace felloe
