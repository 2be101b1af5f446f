// Pieces of logs as a terminal would have shown them, without control sequences.
#pragma once

#include "base/file.hpp"
#include "base/text.hpp"

namespace felloe::report {

Strings last_lines(std::string_view text, std::size_t count);
/// None if the log cannot be read.
Strings log_tail(const fs::path& log, std::size_t count);
std::string plain_text(std::string_view text);

}  // namespace felloe::report
