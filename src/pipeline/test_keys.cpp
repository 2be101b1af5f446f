#include "pipeline/keys.hpp"

namespace felloe::pipeline {

using enum Type;

Keys test_keys() {
  const auto from_zero = [](std::string_view name, std::string_view help) {
    return Key{.name = name, .type = count, .help = help, .min = 0};
  };
  return {
      {"files", texts, "Globs; each file is a case"},
      {"cases", texts, "The cases, by name"},
      {"cases-from", script, "Prints a case on each line"},
      {"imports", flag, "Adds a case that imports each package and module of the installed wheels"},
      {"wait-for-gpu", flag,
       "Without a GPU, tests that fail for lack of one are listed as waiting"},
      {"exclude", texts, "Globs and names of cases to leave out"},
      {"command", script, "Runs for each case"},
      {"python", text, "The interpreter for a fresh environment"},
      {"install", texts, "Requirements and wheels for a fresh environment"},
      {"timeout", duration, "The limit for one case"},
      from_zero("retries", "Further tries for a failed case"),
      from_zero("gpus", "The devices that each case borrows"),
      {"ranks-per-node", count, "Runs each case under a launcher, with so many ranks on each node"},
      {"launcher", texts, "srun, mpirun or a command of your own, with its options"},
      from_zero("gpus-per-rank", "The devices that each rank sees"),
      {"rank-var", text, "The variable that holds a rank's index on its node"},
  };
}

}  // namespace felloe::pipeline
