#include "actions/wheel/local_version.hpp"

#include <gtest/gtest.h>

#include "pipeline/excludes.hpp"
#include "worker/schema.hpp"

namespace felloe::actions {
namespace {

pipeline::Plan plan_with(const std::string& keys) {
  const std::string text = R"(
format = 1
axes = { cuda = ["12.6", "13.0"], pt = ["2.10", "2.11"], python = ["3.11", "3.12"], one = ["2.9"], mode = ["Debug", "x_y"] }
[steps.wheel]
)" + keys;
  return make_plan(
      pipeline::load_pipeline({.file = "/felloe.toml", .text = text}, worker::pipeline_schema()));
}

/// That of the step's first job.
std::string label(const std::string& keys, const std::string& stem = "demo-1.0") {
  return local_version_for(wheel::parse_name(stem + "-py3-none-any.whl"),
                           plan_with(keys).jobs.front().settings()[axis_labels_key])
      .value_or("none");
}

constexpr const char* matrix = R"(each = ["cuda", "pt", "python"]
wheel = { torch = "{{ pt }}", python = "{{ python }}" })";
constexpr const char* by_cuda = "each = ['cuda']\nwheel.source = '.'\n";

TEST(LocalVersion, HasTheAxesThatTheNameLacks) {
  EXPECT_EQ(label(matrix), "cu126.torch2.10");
  EXPECT_EQ(label("each = ['mode', 'pt']\nwheel.source = '.'"), "debug.pt2.10");
  EXPECT_EQ(label("each = ['cuda', 'one']\nwheel.torch = '{{ one }}'"), "cu126.torch2.9");
}

TEST(LocalVersion, IsLeftOutWhereNamesOrFoldersDiffer) {
  EXPECT_EQ(label("each = ['python']\nwheel.python = '{{ python }}'"), "none");
  EXPECT_EQ(label("each = ['mode']\nwheel.subdir = '{{ mode }}'"), "none");
  EXPECT_EQ(label(std::string(by_cuda) + "export = '{{ cuda }}'"), "none");
  EXPECT_EQ(label(std::string(by_cuda) + "wheel.local-version = 'own'"), "none");
}

TEST(LocalVersion, IsLeftOutWhereTheProjectSpellsTheAxes) {
  EXPECT_EQ(label(by_cuda, "cupy_cuda12x-1.0"), "none");
  EXPECT_EQ(label(matrix, "demo-1.0+cu12torch2.10"), "none");
  EXPECT_EQ(label(by_cuda, "demo-12.0"), "cu126");
  EXPECT_EQ(label(by_cuda, "demo512-1.0"), "cu126");
}

TEST(LocalVersion, FollowsTheProjectsOwn) {
  EXPECT_EQ(label(by_cuda, "demo-1.0+gab12cde"), "gab12cde.cu126");
}

TEST(Excludes, AreAsWideAsTheyCanBeWithoutTakingOtherJobs) {
  const pipeline::Plan plan = plan_with(matrix);
  EXPECT_EQ(excludes_for(plan, {0, 1, 2, 3, 7}), R"(

[[exclude]]
cuda = "12.6"

[[exclude]]
pt = "2.11"
python = "3.12")");
}

}  // namespace
}  // namespace felloe::actions
