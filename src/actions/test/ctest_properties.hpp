// What the properties of CTest's tests mean, as `ctest --show-only=json-v1` lists them.
#pragma once

#include "actions/test/case.hpp"

namespace felloe::actions {

struct CtestTest {
  std::string name;  ///< A second test of one name gets " (2)".
  Strings argv;      ///< Empty if ctest has not found the program.
  Value properties;  ///< A table, by CTest's names.
};

/// The tests in a listing, in the order in which ctest runs them one at a time. Throws an Error
/// for anything else.
std::vector<CtestTest> read_ctest_listing(std::string_view text);

/// A case for each test. `has_gpus` says whether the job has any to give to resource groups.
Cases ctest_cases(const std::vector<CtestTest>& tests, bool has_gpus);

/// `env` as the test is to have it. Throws an Error for a modification that CTest does not know.
Environment ctest_environment(const CtestTest& test, Environment env, bool has_gpus);

/// Judges a run as ctest does, and leaves the result in the status, the objection and the tests.
void apply_ctest_rules(const CtestTest& test, CaseOutput& output);

/// One of CMake's regular expressions, which know fewer operators than Perl's and nothing of
/// lines. One that CMake would refuse matches nothing.
Regex cmake_regex(std::string_view pattern);

}  // namespace felloe::actions
