// Finds the blocks of a deflate stream (RFC 1951) without inflating it.
#pragma once

#include <cstddef>
#include <string_view>

namespace felloe::zip {

/// In bits from the start of the stream.
struct BitRange {
  std::size_t begin = 0;
  std::size_t end = 0;
};

/// For streams that felloe has just made: a damaged one does no harm, but may go unnoticed.
BitRange last_block(std::string_view stream);

}  // namespace felloe::zip
