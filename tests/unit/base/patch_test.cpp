#include "base/patch.hpp"

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "random.hpp"

namespace felloe {
namespace {

using PatchProperty = PropertyTest;

TEST_P(PatchProperty, ReadsAsTheSameEditsToAString) {
  std::string expected = bytes(up_to(2000));
  MemorySource original("original", expected);
  Patch patch(expected.size());
  for (int step = 0; step < 30; ++step) {
    const std::size_t at = up_to(expected.size());
    const std::size_t count = up_to(std::min<std::size_t>(expected.size() - at, 200));
    const std::size_t from = up_to(expected.size() - count);
    const std::string text = bytes(count);
    switch (up_to(3)) {
      case 0:
        patch.overwrite(at, text);
        expected.replace(at, count, text);
        break;
      case 1:
        patch.zero(at, count);
        expected.replace(at, count, count, '\0');
        break;
      case 2:
        patch.copy(from, at, count);
        expected.replace(at, count, expected.substr(from, count));
        break;
      default:
        patch.insert_zeros(at, count);
        expected.insert(at, count, '\0');
    }
  }
  PatchedSource result(original, patch);
  const std::size_t at = up_to(expected.size());
  EXPECT_EQ(result.read(0, at) + result.read(at, result.size() - at), expected);
}

INSTANTIATE_TEST_SUITE_P(Seeds, PatchProperty, testing::Range(0, 20));

TEST(Patch, RefusesAnEditPastTheEnd) {
  Patch patch(10);
  EXPECT_THROW(patch.overwrite(9, "ab"), Error);
  EXPECT_THROW(patch.zero(1, UINT64_MAX), Error);
  EXPECT_EQ(patch.digest(), Patch(10).digest());
}

TEST(Bytes, AreReadAndWrittenInEitherOrderAndNeverPastTheEnd) {
  EXPECT_EQ(ByteWriter(std::endian::big).u16(0x0102).bytes(), "\1\2");
  EXPECT_THROW(ByteWriter().u16(0x10000), Error);
  ByteReader in("\1\2\3");
  EXPECT_EQ(in.u16(), 0x0201);
  EXPECT_THROW(in.u16(), Error);
}

}  // namespace
}  // namespace felloe
