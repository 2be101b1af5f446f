#include "report/ticks.hpp"

#include <gtest/gtest.h>

#include "base/text.hpp"

namespace felloe::report {
namespace {

using namespace std::chrono_literals;

std::string labels(Duration end) {
  Strings all;
  for (const Tick& tick : time_ticks(end, 5)) all.push_back(tick.label);
  return join(all, " ");
}

TEST(Ticks, AreRoundAndReachTheEnd) {
  EXPECT_EQ(labels(0s), "0 0.001s");
  EXPECT_EQ(labels(900ms), "0 0.2s 0.4s 0.6s 0.8s 1s");
  EXPECT_EQ(labels(20s), "0 5s 10s 15s 20s");
  EXPECT_EQ(labels(100s), "0 0.5m 1m 1.5m 2m");
  EXPECT_EQ(labels(7h), "0 2h 4h 6h 8h");
  EXPECT_EQ(labels(200h), "0 48h 96h 144h 192h 240h");
}

TEST(Ticks, OfNumbersAreRoundToo) {
  EXPECT_EQ(number_ticks(4100, 5), (std::vector<double>{0, 1000, 2000, 3000, 4000, 5000}));
  EXPECT_EQ(number_ticks(1.2, 5), (std::vector<double>{0, 0.5, 1, 1.5}));
  EXPECT_EQ(number_ticks(0, 5), (std::vector<double>{0, 1}));
}

}  // namespace
}  // namespace felloe::report
