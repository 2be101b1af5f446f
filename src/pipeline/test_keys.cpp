#include "pipeline/keys.hpp"

namespace felloe::pipeline {

using enum Type;

Keys test_keys() {
  return Keys{
             {"files", texts, "Globs; each file is a case"},
             {"cases", texts, "The cases, by name"},
             {"cases-from", script, "Prints a case on each line"},
             {"command", script, "Runs for each case"},
             {"python", text, "The interpreter for a fresh environment"},
             {"install", texts, "Requirements and wheels for a fresh environment"},
             {"timeout", duration, "The limit for one case"},
             {.name = "retries",
              .type = count,
              .help = "Further tries for a failed case",
              .min = 0},
         } +
         not_built_yet({"gpus", "ranks-per-node", "launcher", "gpus-per-rank", "rank-var"});
}

}  // namespace felloe::pipeline
