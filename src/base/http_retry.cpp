#include "base/http_retry.hpp"

#include <random>

namespace felloe::http {
namespace {

using namespace std::chrono_literals;

/// Retry-After holds seconds, or a date on the server's clock.
Duration asked_wait(const Response& response) {
  constexpr std::int64_t year = std::chrono::seconds(std::chrono::years(1)).count();
  std::int64_t seconds = parse_int(response.header("retry-after")).value_or(0);
  if (const auto until = response.time("retry-after")) {
    seconds = *until - response.time("date").value_or(std::time(nullptr));
  }
  return std::chrono::seconds(std::clamp<std::int64_t>(seconds, 0, year));
}

}  // namespace

std::string xml_element(std::string_view xml, std::string_view name) {
  const std::string tag = fmt::format("<{}>", name);
  const std::size_t start = xml.find(tag);
  if (start == std::string_view::npos) return {};
  xml.remove_prefix(start + tag.size());
  return std::string(xml.substr(0, xml.find('<')));
}

std::string error_code(const Response& response) { return xml_element(response.body, "Code"); }

bool is_throttled(const Response& response) {
  return response.status == 429 || response.status == 503 ||
         is_one_of(error_code(response),
                   {"SlowDown", "Throttling", "ThrottlingException", "ThrottledException",
                    "RequestThrottled", "RequestThrottledException", "TooManyRequestsException",
                    "RequestLimitExceeded", "BandwidthLimitExceeded", "LimitExceededException",
                    "PriorRequestNotComplete"});
}

bool is_transient(const Response& response) {
  if (response.fault != Response::Fault::none) return response.fault != Response::Fault::hopeless;
  if (response.ok()) return false;
  return response.status == 408 || (response.status >= 500 && response.status != 501) ||
         is_throttled(response) ||
         is_one_of(error_code(response),
                   {"RequestTimeout", "RequestTimeoutException", "BadDigest"});
}

Duration jitter(Duration most) {
  std::random_device source;
  return Duration(std::uniform_int_distribution<Duration::rep>(0, most.count())(source));
}

std::optional<Duration> Backoff::after(const Response& response) {
  const Duration asked = asked_wait(response);
  if (++failures_ >= most_attempts || asked > longest_) return std::nullopt;
  // Only half of a wait is left to chance, so that the attempts always outlast a short spell.
  const Duration half = (is_throttled(response) ? 500ms : 125ms) * (1 << (failures_ - 1));
  return std::max(asked, half) + jitter(half);
}

}  // namespace felloe::http
