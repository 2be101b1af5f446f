#include "actions/test/test_keys.hpp"

#include "actions/compile/venv.hpp"
#include "actions/regex.hpp"
#include "actions/test/case_history.hpp"
#include "actions/test/metrics.hpp"

namespace felloe::actions {
namespace {

pipeline::Keys test_keys() {
  using enum pipeline::Type;
  return {
      {"ctest", text, "A CMake build tree; each of its tests is a case"},
      {"gtest", texts, "A GoogleTest program, and any arguments; each of its tests is a case"},
      {"files", texts, "Globs; each file is a case"},
      {"cases", texts, "The cases, by name"},
      {"cases-from", script, "Prints a case on each line"},
      {"imports", flag, "Adds a case that imports each package and module of the installed wheels"},
      {"wait-for-gpu", flag,
       "Without a GPU, tests that fail for lack of one are listed as waiting"},
      {"exclude", texts, "Globs and names of cases to leave out"},
      {"labels", texts, "Only CTest's tests with a label that matches one of these patterns"},
      {"exclude-labels", texts,
       "None of CTest's tests with a label that matches one of these patterns"},
      {"command", script, "Runs for each case"},
      {"expect", texts, "Patterns that each case's output must match"},
      {"reject", texts, "Patterns that no case's output may match"},
      pipeline::map_of("xfail", "The cases that are expected to fail, each with the reason",
                       {{}, text}),
      {"python", text, "The interpreter for a fresh environment"},
      {"install", texts, "Requirements and wheels for a fresh environment"},
      {"timeout", duration, "The limit for one case"},
      pipeline::from_zero("retries", "Further tries for a failed case"),
      pipeline::from_zero("gpus", "The devices that each case borrows"),
      {"ranks", count, "Runs each case under a launcher, with so many ranks in all"},
      {"ranks-per-node", count, "Runs each case under a launcher, with so many ranks on each node"},
      {"launcher", texts,
       "srun, mpirun or a command of your own, with its options; false if the tests start their "
       "own ranks"},
      pipeline::from_zero("gpus-per-rank", "The devices that each rank sees"),
      {"rank-var", text, "The variable that holds a rank's index on its node"},
  };
}

pipeline::ActionTraits traits(const pipeline::Job& job) {
  const Value& keys = job.settings();
  const int total = static_cast<int>(keys["ranks"].integer_or(0));
  const std::int64_t nodes = job.keys["nodes"].integer_or(1);
  const int ranks =
      static_cast<int>(keys["ranks-per-node"].integer_or((std::max(total, 1) - 1) / nodes + 1));
  const auto is_for_mpi = [](const Member& key) {
    return is_one_of(key.name,
                     {"ranks", "ranks-per-node", "launcher", "gpus-per-rank", "rank-var"});
  };
  return {.why_uncached = without_inputs(job),
          .has_cases = true,
          .launches_ranks = std::ranges::any_of(keys.members(), is_for_mpi),
          .ranks_per_node = ranks,
          .ranks = total,
          .gpus_for_ranks = ranks * static_cast<int>(keys["gpus-per-rank"].integer_or(0)),
          .gpus_per_case = static_cast<int>(keys["gpus"].integer_or(0)),
          .python = keys["python"].is_string() ? keys["python"].string() : ""};
}

Value environment(const pipeline::Job& job) { return keys_among(job, {"python", "install"}); }

void check_suite(const pipeline::Job& job, std::string_view kind) {
  for (const std::string_view key : {"command", "files", "gtest", "imports"}) {
    if (key == kind || job.settings()[key].is_null() || job.settings()[key] == false) continue;
    throw Error("the step '{}' has both test.{} and test.{}", job.step, kind, key)
        .fix(fmt::format("test.{} finds and starts the tests itself; move test.{} to another step",
                         kind, key));
  }
}

void check_cases(const pipeline::Job& job) {
  const Value& keys = job.settings();
  if (!keys["ctest"].is_null()) {
    check_suite(job, "ctest");
    return;
  }
  if (!keys["labels"].is_null() || !keys["exclude-labels"].is_null()) {
    throw Error("the step '{}' chooses tests by labels, which only CTest's have", job.step)
        .fix("add test.ctest, or choose by test.cases and test.exclude");
  }
  if (!keys["gtest"].is_null()) {
    check_suite(job, "gtest");
    return;
  }
  const bool names_cases =
      !keys["files"].is_null() || !keys["cases"].is_null() || !keys["cases-from"].is_null();
  const bool imports = keys["imports"] == true;
  if (keys["command"].is_null() && (names_cases || !imports)) {
    throw Error("the step '{}' has no test.command", job.step)
        .fix(
            R"(add test.command = "pytest {{ case }}", or name a suite in test.ctest or test.gtest)");
  }
  if (!names_cases && !imports) {
    throw Error("the step '{}' has no test cases", job.step)
        .fix("add test.files, test.cases or test.cases-from");
  }
}

void check_ranks(const pipeline::Job& job) {
  const Value& keys = job.settings();
  const pipeline::ActionTraits& needs = job.spec.action;
  const int nodes = job.spec.nodes;
  if (needs.ranks > 0 && needs.ranks < nodes) {
    throw Error("the step '{}' has {} for {} nodes", job.step, counted(needs.ranks, "rank"), nodes)
        .fix("give it at least as many test.ranks as nodes");
  }
  if (needs.ranks > std::int64_t{nodes} * needs.ranks_per_node) {
    throw Error("in the step '{}', {} ranks do not fit on {} with {} each", job.step, needs.ranks,
                counted(nodes, "node"), needs.ranks_per_node)
        .fix("leave out either nodes or test.ranks-per-node, which follows from the others");
  }
  if (keys["launcher"] == Strings{"true"}) {
    throw Error("test.launcher cannot be true")
        .fix("name a launcher, or leave the key out for srun or mpirun");
  }
  if (!keys["gpus"].is_null() && needs.gpus_for_ranks > needs.gpus_per_case) {
    throw Error("in the step '{}', {} with {} each need more than the {} of test.gpus", job.step,
                counted(needs.ranks_per_node, "rank"),
                counted(keys["gpus-per-rank"].integer(), "GPU"), needs.gpus_per_case)
        .fix("leave test.gpus out");
  }
  const std::string name = keys["rank-var"].string_or("");
  if (!std::ranges::all_of(name, is_word_char) || name.find_first_of("0123456789") == 0) {
    throw Error("'{}' in test.rank-var is not the name of a variable", name)
        .fix("write it without $, as in \"SLURM_LOCALID\"");
  }
}

void check(const pipeline::Job& job) {
  check_cases(job);
  check_ranks(job);
  check_metrics(job);
}

void check_value(const std::string& path, const Value& value) {
  if (!is_one_of(path, {"test.expect", "test.reject", "test.labels", "test.exclude-labels"})) {
    return;
  }
  for (const Value& pattern : value.items()) {
    if (pattern.is_string()) static_cast<void>(Regex(pattern.string()));
  }
}

}  // namespace

pipeline::ActionType test_type() {
  return {.key = {"test", pipeline::Type::table, "Run a suite of tests, case by case",
                  test_keys() + metric_keys()},
          .placeholders = {{"case", "test.command"}, {"junit", "test.command"}},
          .traits = traits,
          .check = check,
          .check_value = check_value,
          .forget_passes = CaseHistory::forget_passes,
          .environment = environment};
}

}  // namespace felloe::actions
