// Inputs for property tests. The same seed gives the same input on every machine.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <random>
#include <string>

namespace felloe {

/// Instantiate it with a range of seeds; a failure names its seed.
class PropertyTest : public testing::TestWithParam<int> {
 protected:
  /// From 0 to `most`, inclusive.
  std::uint64_t up_to(std::uint64_t most) { return engine_() % (most + 1); }
  bool chance() { return up_to(1) == 1; }

  /// Stretches of noise, of zeros and of repeats, which compressors treat quite differently.
  std::string bytes(std::size_t size) {
    std::string out;
    while (out.size() < size) {
      const std::size_t length = 1 + up_to(std::min<std::size_t>(size, 100'000));
      const std::uint64_t kind = up_to(2);
      if (kind == 0) out.append(length, '\0');
      if (kind == 1) out += out.substr(up_to(out.size()), length);
      for (std::size_t i = 0; kind == 2 && i < length; ++i) out += static_cast<char>(engine_());
    }
    return out.substr(0, size);
  }

  std::string word(std::size_t longest) {
    std::string out(1 + up_to(longest - 1), ' ');
    for (char& letter : out) letter = static_cast<char>('a' + up_to(25));
    return out;
  }

 private:
  std::mt19937_64 engine_{static_cast<std::uint64_t>(GetParam())};
};

}  // namespace felloe
