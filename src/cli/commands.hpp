// Each of these is defined in the file of its name.
#pragma once

#include "cli/command.hpp"

namespace felloe::cli {

Command cache_command();
Command wheel_command();

}  // namespace felloe::cli
