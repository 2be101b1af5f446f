#include "base/threads.hpp"

#include <gtest/gtest.h>

#include <numeric>

#include "base/bytes.hpp"
#include "base/progress_bar.hpp"

namespace felloe {
namespace {

TEST(ParallelFor, ThrowsTheEarliestFailure) {
  const auto work = [](std::size_t index) {
    if (index == 3) std::this_thread::sleep_for(Duration(20));
    if (index >= 3) throw Error("{}", index);
  };
  try {
    parallel_for(100, 8, work);
    FAIL();
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "3");
  }
}

TEST(OrderedPool, RunsSequelsInOrderWithFewJobsUnderWay) {
  std::vector<int> finished;
  OrderedPool pool(4);
  for (int job = 0; job < 200; ++job) {
    pool.submit([&, job] {
      std::this_thread::sleep_for(std::chrono::microseconds(job % 7 * 100));
      return [&, job] { finished.push_back(job); };
    });
    EXPECT_GT(finished.size() + 20, job);
  }
  pool.drain();
  std::vector<int> expected(200);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(finished, expected);
}

TEST(OrderedPool, HandsAJobsFailureToTheCaller) {
  OrderedPool pool(2);
  pool.submit([]() -> OrderedPool::Sequel { throw Error("failed"); });
  EXPECT_THROW(pool.drain(), Error);
}

TEST(Meter, StaysCancelled) {
  const Work work{.progress = [](const Progress& progress) {
    if (progress.done > 0) throw Error("cancelled");
  }};
  Meter meter(work, "reading", gib);
  meter.add(kib);
  EXPECT_THROW(meter.add(mib), Error);
  EXPECT_THROW(meter.throw_if_cancelled(), Error);
}

TEST(ProgressLine, FitsTheTerminal) {
  const Progress half{"writing", gib, 2 * gib};
  EXPECT_EQ(progress_line(half, 80),
            "writing [===============               ]  50% 1.0 GiB of 2.0 GiB");
  EXPECT_EQ(progress_line(half, 12), "writing [===");
}

}  // namespace
}  // namespace felloe
