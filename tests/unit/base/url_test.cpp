#include "base/url.hpp"

#include <gtest/gtest.h>

#include <map>

namespace felloe::http {
namespace {

TEST(Url, CredentialsAreTakenOutAndNothingElse) {
  const std::map<std::string, std::string> cases{
      {"https://me:word@host/a", "https://host/a"},
      {"https://token@host:8443", "https://host:8443"},
      {"https://me:a@b@host/a", "https://host/a"},
      {"https://me:a/b#c@host/a", "https://host/a"},
      {"ssh://git:word@host/a", "ssh://git@host/a"},
      {"https://host/a?sv=1&sig=abc", "https://host/a?sv=1&sig=***"},
      {"--remote-cache=http://me:word@host", "--remote-cache=http://host"},
  };
  for (const auto& [given, shown] : cases) EXPECT_EQ(without_credentials(given), shown);
  for (const char* harmless : {"git@host:a/b.git", "ssh://git@host/a", "https://host:1/@scope/a#b",
                               "http://[::1]:1/a@b", "https://host/a?download=true", "/a/b", ""}) {
    EXPECT_EQ(without_credentials(harmless), harmless);
  }
}

TEST(Url, EveryByteSurvivesEncoding) {
  std::string bytes;
  for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
  EXPECT_EQ(percent_decode(percent_encode(bytes)), bytes);
  EXPECT_EQ(percent_encode("a+b=c:d/é~"), "a%2Bb%3Dc%3Ad%2F%C3%A9~");
  EXPECT_EQ(percent_decode("100% %4 %"), "100% %4 %");
}

}  // namespace
}  // namespace felloe::http
