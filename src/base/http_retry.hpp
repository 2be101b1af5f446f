// When a failed request is worth sending again, and how long to wait first. What counts as passing,
// the five attempts and the doubling waits follow botocore.
#pragma once

#include "base/http.hpp"

namespace felloe::http {

/// The code in an answer such as S3's `<Error><Code>SlowDown</Code>…`; empty if there is none.
std::string error_code(const Response& response);
/// The text of the first such element, for answers that hold only plain words.
std::string xml_element(std::string_view xml, std::string_view name);

/// Whether the server is alive, and asks for fewer requests.
bool is_throttled(const Response& response);
/// Whether the same request may succeed in a moment.
bool is_transient(const Response& response);

/// A random wait, which keeps clients that failed together from coming back together.
Duration jitter(Duration most);

/// The waits between the attempts at one request.
class Backoff {
 public:
  static constexpr int most_attempts = 5;

  /// A server that asks for a longer wait than `longest` is not tried again.
  explicit Backoff(Duration longest) : longest_(longest) {}

  /// How long to wait after this answer; nothing if it is time to give up.
  std::optional<Duration> after(const Response& response);
  /// Forgets the failures so far, for a transfer that has got further.
  void reset() { failures_ = 0; }

 private:
  Duration longest_;
  int failures_ = 0;
};

}  // namespace felloe::http
