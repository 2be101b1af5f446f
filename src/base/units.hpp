// Durations and sizes as people write them.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace felloe {

using Clock = std::chrono::steady_clock;
using Duration = std::chrono::milliseconds;

/// "500ms", "90s", "1.5m", "1h30m", "7d". A number needs its unit, unless it is 0.
std::optional<Duration> parse_duration(std::string_view text);
std::string format_duration(Duration duration);
Duration elapsed_since(Clock::time_point start);

/// "1024", "100MB" (powers of 1000), "2GiB" or "2G" (powers of 1024).
std::optional<std::uint64_t> parse_size(std::string_view text);
std::string format_size(std::uint64_t bytes);

inline double in_seconds(Duration time) { return std::chrono::duration<double>(time).count(); }

}  // namespace felloe
