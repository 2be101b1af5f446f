#include "base/text.hpp"

#include <gtest/gtest.h>

#include "base/needle.hpp"
#include "base/units.hpp"

namespace felloe {
namespace {

using namespace std::chrono_literals;

TEST(Text, SuggestsOnlyWhatIsClose) {
  EXPECT_EQ(suggestion("pyhton", {"plat", "python"}), "did you mean 'python'?");
  EXPECT_EQ(suggestion("banana", {"plat", "python"}), "");
}

TEST(Text, PrintableDefusesEscapesAndKeepsLetters) {
  EXPECT_EQ(printable("é\x1b[2J\xff\n"), "é\\x1b[2J\\xff\n");
}

TEST(Units, Durations) {
  EXPECT_EQ(parse_duration("1h30m"), 90min);
  EXPECT_EQ(parse_duration("0.5s"), 500ms);
  for (const char* text : {"", "90", "-1s", "1x", "s", "1e3s", "99999999999d"}) {
    EXPECT_FALSE(parse_duration(text)) << text;
  }
}

TEST(Units, Sizes) {
  EXPECT_EQ(parse_size("100MB"), 100'000'000);
  EXPECT_EQ(parse_size("1.5 GiB"), 3U << 29U);
  for (const char* text : {"", "MB", "-1", "1MB2", "1XB"}) EXPECT_FALSE(parse_size(text)) << text;
}

TEST(Needle, IsFoundAcrossPiecesOfAnySize) {
  const std::string text = "....../home/me....";
  for (std::size_t size = 1; size <= text.size(); ++size) {
    Needle present("/home/me");
    Needle absent("/home/you");
    for (std::size_t at = 0; at < text.size(); at += size) {
      present.feed(text.substr(at, size));
      absent.feed(text.substr(at, size));
    }
    EXPECT_TRUE(present.found()) << size;
    EXPECT_FALSE(absent.found()) << size;
  }
}

}  // namespace
}  // namespace felloe
