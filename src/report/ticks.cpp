#include "report/ticks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace felloe::report {
namespace {

using namespace std::chrono_literals;

Duration round_step(Duration at_least) {
  constexpr auto steps = std::to_array<Duration>(
      {1ms, 2ms, 5ms,  10ms, 20ms, 50ms,  100ms, 200ms, 500ms, 1s, 2s, 5s, 10s,
       15s, 30s, 1min, 2min, 5min, 10min, 15min, 30min, 1h,    2h, 6h, 12h});
  const auto* step = std::ranges::lower_bound(steps, at_least);
  return step == steps.end() ? std::chrono::ceil<std::chrono::days>(at_least) : *step;
}

std::string label_of(Duration time, Duration step) {
  if (time == 0s) return "0";
  const auto in = [&](Duration unit, std::string_view name) {
    return fmt::format("{:g}{}", std::chrono::duration<double>(time) / unit, name);
  };
  if (step >= 30min) return in(1h, "h");
  return step >= 30s ? in(1min, "m") : in(1s, "s");
}

}  // namespace

std::vector<Tick> time_ticks(Duration end, int count) {
  const Duration step = round_step(end / count);
  std::vector<Tick> ticks;
  for (Duration at{}; at < std::max(end, 1ms) + step; at += step) {
    ticks.push_back({at, label_of(at, step)});
  }
  return ticks;
}

std::vector<double> number_ticks(double end, int count) {
  if (!std::isnormal(end) || end < 0) return {0, 1};
  const double power = std::pow(10, std::floor(std::log10(end / count)));
  double step = 10 * power;
  for (const double factor : {5, 2, 1}) {
    if (factor * power >= end / count) step = factor * power;
  }
  std::vector<double> ticks{0};
  while (ticks.back() < end) ticks.push_back(step * static_cast<double>(ticks.size()));
  return ticks;
}

}  // namespace felloe::report
