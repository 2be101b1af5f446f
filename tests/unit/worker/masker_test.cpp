#include "worker/masker.hpp"

#include <gtest/gtest.h>

namespace felloe::worker {
namespace {

TEST(Masker, MasksWhereverTheStreamIsCut) {
  const std::string text = "a secret, a secret-key, a secr";
  for (std::size_t cut = 0; cut <= text.size(); ++cut) {
    Masker masker({"secret", "secret-key"});
    std::string masked = masker.feed(text.substr(0, cut));
    masked += masker.finish(text.substr(cut));
    EXPECT_EQ(masked, "a ***, a ***, a secr") << cut;
  }
}

TEST(Masker, MasksEachLineOfALongSecret) {
  EXPECT_EQ(Masker({"{\nfirst\nsecond\n}"}).finish("> {\n> first\n> second\n"),
            "> {\n> ***\n> ***\n");
}

}  // namespace
}  // namespace felloe::worker
