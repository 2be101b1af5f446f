#include "base/bytes.hpp"

#include "base/error.hpp"

namespace felloe {
namespace {

std::size_t shift_of(std::size_t index, std::size_t width, std::endian order) {
  return 8 * (order == std::endian::little ? index : width - 1 - index);
}

}  // namespace

std::string_view ByteReader::take(std::uint64_t count) {
  if (count > rest_.size()) throw Error("a record ends {} bytes early", count - rest_.size());
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return taken;
}

std::uint64_t ByteReader::number(std::size_t width) {
  const std::string_view bytes = take(width);
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < width; ++i) {
    value |= std::uint64_t{static_cast<unsigned char>(bytes[i])} << shift_of(i, width, order_);
  }
  return value;
}

ByteWriter& ByteWriter::append(std::string_view bytes) {
  bytes_ += bytes;
  return *this;
}

ByteWriter& ByteWriter::number(std::uint64_t value, std::size_t width) {
  if (width < sizeof value && value >> (8 * width) != 0) {
    throw Error("{} does not fit a field of {} bytes", value, width);
  }
  for (std::size_t i = 0; i < width; ++i) {
    bytes_ += static_cast<char>(value >> shift_of(i, width, order_));
  }
  return *this;
}

}  // namespace felloe
