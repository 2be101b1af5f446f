// Far above real use. A file past one of these is refused before any work is done for it.
#pragma once

#include <cstddef>

namespace felloe::pipeline::limits {

inline constexpr std::size_t file_bytes = std::size_t{4} << 20U;
inline constexpr std::size_t nesting = 32;
inline constexpr std::size_t jobs = 100'000;
inline constexpr std::size_t dependencies = 2'000'000;
/// Filters and params that build on each other can double a value again and again.
inline constexpr std::size_t value_bytes = std::size_t{64} << 20U;

}  // namespace felloe::pipeline::limits
