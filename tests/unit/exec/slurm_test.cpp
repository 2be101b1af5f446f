#include "exec/slurm.hpp"

#include <gmock/gmock.h>

#include "exec/sbatch_options.hpp"

namespace felloe::exec::slurm {
namespace {

using testing::ElementsAre;

TEST(Slurm, HostListsExpand) {
  EXPECT_THAT(expand_hosts("n[08-10,3],login,r[1-2]c[1,4]"),
              ElementsAre("n08", "n09", "n10", "n3", "login", "r1c1", "r1c4", "r2c1", "r2c4"));
  EXPECT_THAT(expand_hosts(""), ElementsAre());
}

Strings command_for(std::initializer_list<Member> keys) {
  return sbatch_command(
      options_for({.keys = Value::table(keys)}, Value::table({{"dependency", "afterok:1"}})),
      "script");
}

TEST(Slurm, TheTimeLimitCoversEveryAttemptAndDelay) {
  EXPECT_THAT(command_for({{"timeout", "10m"},
                           {"retry", Value::table({{"delays", Strings{"30s", "1m"}}})}}),
              testing::Contains("--time=32"));
}

TEST(Slurm, TheUsersOptionsReplaceThoseTheyWouldClashWith) {
  const Value options = Value::table(
      {{"--gres", "gpu:a100:2"}, {"ntasks", 4}, {"nodes", false}, {"dependency", "singleton"}});
  EXPECT_THAT(command_for({{"gpus", Value::table({{"min", 2}})},
                           {"slurm", Value::table({{"options", options}})}}),
              ElementsAre("sbatch", "--dependency=afterok:1,singleton", "--gres=gpu:a100:2",
                          "--ntasks=4", "script"));
}

}  // namespace
}  // namespace felloe::exec::slurm
