// What long work needs from its caller: threads, and somewhere to report to.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "base/error.hpp"

namespace felloe {

struct Progress {
  std::string_view phase;  ///< A word or two, such as "reading".
  std::uint64_t done = 0;  ///< In bytes.
  std::uint64_t total = 0;
};

/// Any of the functions may be empty. They are called from any thread, but one at a time.
struct Work {
  int threads = 1;
  /// One line for the log, without a newline.
  std::function<void(std::string_view)> log;
  std::function<void(const Diagnostic&)> warn;
  /// Called about once a megabyte. It may throw to cancel the work, which then leaves nothing.
  std::function<void(const Progress&)> progress;
};

}  // namespace felloe
