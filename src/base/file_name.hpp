#pragma once

#include <string_view>

namespace felloe {

/// What follows the last slash.
inline std::string_view file_name_of(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

}  // namespace felloe
