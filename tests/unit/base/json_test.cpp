#include "base/json.hpp"

#include <gtest/gtest.h>

#include "base/error.hpp"

namespace felloe {
namespace {

TEST(Json, KeepsTypesAndTheOrderOfMembers) {
  const std::string text = R"({"z":[1,-2,2.5,true,null],"a":{"b":"c\n"},"e":[],"f":{}})";
  EXPECT_EQ(to_json(parse_json(text)), text);
}

TEST(Json, AnyBytesSurviveTheRoundTrip) {
  std::string every_byte;
  for (int byte = 0; byte < 256; ++byte) every_byte += static_cast<char>(byte);
  for (const std::string& text :
       Strings{every_byte, "caf\xE9", "café", "\xEF\x9E\x80", "\xED\xA0\x80"}) {
    EXPECT_EQ(parse_json(to_json(text)).string(), text);
  }
}

TEST(Json, RefusesTruncatedAndBottomlessDocuments) {
  EXPECT_THROW(parse_json(R"({"a": [1, )"), Error);
  EXPECT_THROW(parse_json(std::string(100'000, '[')), Error);
}

}  // namespace
}  // namespace felloe
