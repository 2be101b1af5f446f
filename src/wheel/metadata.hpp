// METADATA and WHEEL: "Name: value" fields, then an empty line and a body.
#pragma once

#include <string>
#include <string_view>

#include "base/text.hpp"

namespace felloe::wheel {

/// The value of each field of this name, in any case.
Strings field_values(std::string_view text, std::string_view name);

/// `text` with these values in place of the old ones. All else stays byte for byte.
std::string with_field(std::string_view text, std::string_view name, const Strings& values);

}  // namespace felloe::wheel
