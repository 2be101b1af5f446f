// What planning knows of the `test` action.
#pragma once

#include "pipeline/action_type.hpp"

namespace felloe::actions {

pipeline::ActionType test_type();

}  // namespace felloe::actions
