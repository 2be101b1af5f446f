#include "gpu/libraries.hpp"

#include <gtest/gtest.h>

namespace felloe::gpu {
namespace {

TEST(DriverLibraries, AreToldFromTheRuntimesThatMayBeBundled) {
  for (const char* name : {"libcuda.so", "libcuda.so.1", "libnvidia-ml.so.580.65.06"}) {
    EXPECT_TRUE(is_driver_library(name)) << name;
  }
  for (const char* name : {"libcudart.so.13", "libcudnn.so.9", "libamdhip64.so.5", "libcuda"}) {
    EXPECT_FALSE(is_driver_library(name)) << name;
  }
}

TEST(LinkStubs, AreTheVendorsLibrariesInAStubsFolder) {
  EXPECT_TRUE(is_link_stub("/usr/local/cuda/lib64/stubs/libcublas.so"));
  EXPECT_FALSE(is_link_stub("/usr/local/cuda/lib64/libcublas.so"));
  EXPECT_FALSE(is_link_stub("/work/stubs/libmine.so"));
}

TEST(LibraryNames, LoseTheirHashesAndVersions) {
  EXPECT_EQ(library_stem("libcudart-1a2b3c4d-00ff00ff.so.13.0.96"), "libcudart");
  EXPECT_EQ(library_stem("libnvrtc-1a2b3c4d.alt.so.13"), "libnvrtc.alt");
  EXPECT_EQ(library_stem("libnvrtc-builtins.so"), "libnvrtc-builtins");
  EXPECT_EQ(library_stem("notes.something"), "");
  EXPECT_EQ(library_major("libcudart.so.13.0"), "13");
  EXPECT_EQ(library_major("libtorch.so"), "");
}

}  // namespace
}  // namespace felloe::gpu
