#include "base/ticker.hpp"

#include <condition_variable>
#include <mutex>
#include <utility>

namespace felloe {

std::jthread start_ticker(Duration interval, std::function<void()> tick) {
  return std::jthread([interval, tick = std::move(tick)](const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any never;
    std::unique_lock lock(mutex);
    while (!never.wait_for(lock, stop, interval, [&] { return stop.stop_requested(); })) tick();
  });
}

}  // namespace felloe
