#include <gtest/gtest.h>

#include "cli/starter.hpp"

namespace felloe::cli {
namespace {

/// The folder, and then the switches.
std::string found_in(std::string_view top, std::string_view tests = "add_test(a a)") {
  const TempFolder folder;
  write_file(folder.path() / "CMakeLists.txt", top);
  make_folders(folder.path() / "tests");
  write_file(folder.path() / "tests/CMakeLists.txt", tests);
  const auto setup = starter_ctest(folder.path());
  return setup ? setup->folder + ":" + join(setup->switches, " ") : "none";
}

TEST(StarterCtest, TurnsOnOnlyWhatTheTestsNeed) {
  const std::string options =
      "option(CHECKS \"\" OFF)\noption(CUDA \"\")\noption(A_TESTS \"\" ON)\n";
  const std::string tests = "\n  enable_testing()\n  add_subdirectory(tests)\nendif()\n";
  EXPECT_EQ(found_in(options + "if(A_TESTS)" + tests), ":");
  EXPECT_EQ(found_in(options + "IF (CHECKS AND\n NOT CUDA)" + tests), ":CHECKS");
  EXPECT_EQ(found_in(options + "if((CHECKS) OR CUDA)" + tests), ":CHECKS");
  EXPECT_EQ(found_in(options + "if(CUDA OR A_TESTS)" + tests), ":");
  EXPECT_EQ(found_in(options + "if(CUDA)\nelse()" + tests), ":");
  EXPECT_EQ(found_in("if(BUILD_TESTING AND GTEST_FOUND)" + tests), ":BUILD_TESTING");
  EXPECT_EQ(found_in("include(CTest)\nif(BUILD_TESTING)" + tests), ":");
  EXPECT_EQ(found_in(options + "if(A_TESTS)" + tests, "add_test(a a)\nif(CUDA)\nadd_test(b b)"),
            ":");
}

TEST(StarterCtest, FindsTheFolderThatEnablesTesting) {
  EXPECT_EQ(found_in("add_subdirectory(tests)", "enable_testing()\nadd_test(a a)"), "tests:");
  EXPECT_EQ(found_in("#[[\nenable_testing()\n]]\n# enable_testing()\nadd_subdirectory(tests)"),
            "none");
  EXPECT_EQ(found_in("enable_testing()\nadd_subdirectory(.)"), "none");
}

}  // namespace
}  // namespace felloe::cli
