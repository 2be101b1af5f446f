#include "base/number.hpp"

#include <gtest/gtest.h>

namespace felloe {
namespace {

TEST(Number, IsReadAsProgramsPrintIt) {
  EXPECT_EQ(parse_number("12"), 12);
  EXPECT_EQ(parse_number("+.5"), 0.5);
  EXPECT_EQ(parse_number("-1.5E3"), -1500);
  EXPECT_EQ(parse_number("1.5D+03"), 1500);
}

TEST(Number, IsWholeAndFinite) {
  for (const char* text : {"", "nan", "-inf", "1e999", "12s", "1,5", "0x10", "+-1", " 1", "3d"}) {
    EXPECT_EQ(parse_number(text), std::nullopt) << text;
  }
}

TEST(Number, IsShownToFourDigitsOrWhole) {
  EXPECT_EQ(format_number(0.123456), "0.1235");
  EXPECT_EQ(format_number(2.5), "2.5");
  EXPECT_EQ(format_number(-51234.4), "-51234");
  EXPECT_EQ(format_number(1.23456e12), "1.235e+12");
}

TEST(Number, MedianOfAnEvenCountLiesBetweenTwo) {
  EXPECT_EQ(median({9, 1, 2}), 2);
  EXPECT_EQ(median({9, 1, 2, 3}), 2.5);
}

}  // namespace
}  // namespace felloe
