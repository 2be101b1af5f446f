#include "base/cgroup.hpp"

#include <gtest/gtest.h>

namespace felloe {
namespace {

class CgroupTree : public testing::Test {
 protected:
  void put(const std::string& name, std::string_view text) const {
    make_folders((mount_.path() / name).parent_path());
    write_file(mount_.path() / name, text);
  }
  Cgroups member_of(std::string groups) const { return {std::move(groups), mount_.path()}; }

 private:
  TempFolder mount_;
};

TEST_F(CgroupTree, TheTightestLimitOfAllGroupsAboveHolds) {
  put("job/memory.max", "4096\n");
  put("job/cpu.max", "250000 100000\n");
  put("job/step/memory.max", "max\n");
  put("job/step/memory.high", "8192\n");
  put("job/step/cpu.max", "max 100000\n");
  put("job/step/memory.events", "oom 3\noom_kill 2\noom_group_kill 0\n");
  const Cgroups groups = member_of("0::/job/step\n");
  EXPECT_EQ(groups.memory_limit(), 4096U);
  EXPECT_EQ(groups.cpu_limit(), 3);
  EXPECT_EQ(groups.oom_kills(), 2);
}

TEST_F(CgroupTree, AContainerFindsItsGroupOfTheFirstVersionAtTheTop) {
  put("memory/memory.limit_in_bytes", "1024\n");
  put("memory/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 7\n");
  put("cpu/cpu.cfs_quota_us", "50000\n");
  put("cpu/cpu.cfs_period_us", "100000\n");
  const Cgroups groups =
      member_of("4:memory:/docker/a\n3:cpuset:/\n2:cpu,cpuacct:/docker/a\n0::/\n");
  EXPECT_EQ(groups.memory_limit(), 1024U);
  EXPECT_EQ(groups.cpu_limit(), 1);
  EXPECT_EQ(groups.oom_kills(), 7);
}

TEST_F(CgroupTree, NoQuotaIsNoLimit) {
  put("cpu/cpu.cfs_quota_us", "-1\n");
  put("cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_FALSE(member_of("1:cpu:/\n").cpu_limit());
  EXPECT_FALSE(member_of("").memory_limit());
}

}  // namespace
}  // namespace felloe
