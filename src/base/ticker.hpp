#pragma once

#include <functional>
#include <thread>

#include "base/units.hpp"

namespace felloe {

/// Calls `tick` on a new thread after each `interval`. Stopping that thread ends its wait at once.
[[nodiscard]] std::jthread start_ticker(Duration interval, std::function<void()> tick);

}  // namespace felloe
