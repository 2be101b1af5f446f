// Numbers in binary formats. Every byte that comes from outside is read through ByteReader.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

namespace felloe {

inline constexpr std::uint64_t kib = 1024;
inline constexpr std::uint64_t mib = 1024 * kib;
inline constexpr std::uint64_t gib = 1024 * mib;

constexpr std::uint64_t align_down(std::uint64_t value, std::uint64_t unit) {
  return value - value % unit;
}
constexpr std::uint64_t align_up(std::uint64_t value, std::uint64_t unit) {
  return align_down(value + unit - 1, unit);
}
/// Whether `count` bytes from `offset` on lie within `size` bytes. It cannot overflow.
constexpr bool fits(std::uint64_t offset, std::uint64_t count, std::uint64_t size) {
  return offset <= size && count <= size - offset;
}

/// Takes fields off the front of some bytes, and throws an Error instead of passing their end.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes, std::endian order = std::endian::little)
      : rest_(bytes), order_(order) {}

  std::size_t left() const { return rest_.size(); }
  std::string_view take(std::uint64_t count);
  std::uint64_t number(std::size_t width);
  std::uint8_t u8() { return static_cast<std::uint8_t>(number(1)); }
  std::uint16_t u16() { return static_cast<std::uint16_t>(number(2)); }
  std::uint32_t u32() { return static_cast<std::uint32_t>(number(4)); }
  std::uint64_t u64() { return number(8); }

  /// ByteWriter has the same call, so that one function can describe a record for both.
  template <std::unsigned_integral Number>
  void field(Number& value, std::size_t width = sizeof(Number)) {
    value = static_cast<Number>(number(width));
  }

 private:
  std::string_view rest_;
  std::endian order_;
};

class ByteWriter {
 public:
  explicit ByteWriter(std::endian order = std::endian::little) : order_(order) {}

  const std::string& bytes() const { return bytes_; }
  ByteWriter& append(std::string_view bytes);
  /// Throws an Error if `value` needs more than `width` bytes.
  ByteWriter& number(std::uint64_t value, std::size_t width);
  ByteWriter& u16(std::uint64_t value) { return number(value, 2); }
  ByteWriter& u32(std::uint64_t value) { return number(value, 4); }
  ByteWriter& u64(std::uint64_t value) { return number(value, 8); }

  template <std::unsigned_integral Number>
  void field(Number value, std::size_t width = sizeof(Number)) {
    number(value, width);
  }

 private:
  std::string bytes_;
  std::endian order_;
};

}  // namespace felloe
