#include "store/remote/http_backend.hpp"

#include <array>

#include "base/bytes.hpp"
#include "base/threads.hpp"

namespace felloe::store {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t largest_unsplit = 64 * mib;
constexpr std::uint64_t stretch_size = 32 * mib;
constexpr Duration longest_wait = 30s;
/// Fewer than of other faults, since each takes the whole timeout.
constexpr int most_timeouts = 2;

/// S3's lifecycle rules count in days from midnight UTC, so objects of one day expire together.
bool is_from_an_earlier_day(const http::Response& response) {
  constexpr std::time_t day = 86'400;
  const std::time_t now = response.time("date").value_or(std::time(nullptr));
  return response.time("last-modified").value_or(now) / day < now / day;
}

http::Settings settings_from(const Environment& env, std::function<void()> keep_on) {
  constexpr std::uint64_t least_bytes_a_second = 32 * kib;
  const std::string text = get_env("FELLOE_REMOTE_CACHE_TIMEOUT", env).value_or("10s");
  const Duration patience = parse_duration(text).value_or(Duration());
  if (patience == Duration()) {
    throw Error("FELLOE_REMOTE_CACHE_TIMEOUT takes a duration such as 30s, not '{}'", text).usage();
  }
  // A longer patience is also for slower lines, so the amount stops growing.
  return {.env = env,
          .patience = patience,
          .least_bytes = least_bytes_a_second * std::min<Duration>(patience, 10s).count() / 1000,
          .check = std::move(keep_on)};
}

/// Writes a stream to its place in a file in large pieces, and each byte only once, however often
/// the stream starts again.
class Receiver {
 public:
  Receiver(const File& file, std::uint64_t first, const Arrival& on_arrival)
      : file_(file), on_arrival_(on_arrival), written_(first) {}

  std::uint64_t position() const { return position_; }
  void restart_at(std::uint64_t position) { position_ = position; }

  void take(std::string_view bytes) {
    const std::uint64_t known =
        std::min<std::uint64_t>(written_ + held_.size() - position_, bytes.size());
    position_ += bytes.size();
    held_ += bytes.substr(known);
    if (held_.size() >= 256 * kib) flush();
  }

  std::uint64_t flush() {
    file_.write_at(written_, held_);
    written_ += held_.size();
    held_.clear();
    on_arrival_(written_);
    return written_;
  }

 private:
  const File& file_;
  const Arrival& on_arrival_;
  std::uint64_t written_;
  std::uint64_t position_ = 0;  ///< Of the stream.
  std::string held_;
};

}  // namespace

HttpBackend::HttpBackend(http::Url base, const Environment& env, std::function<void()> keep_on)
    : base_(std::move(base)),
      token_(get_env("FELLOE_REMOTE_CACHE_TOKEN", env)),
      client_(settings_from(env, std::move(keep_on))) {
  if (!base_.path.ends_with('/')) base_.path += '/';
}

std::optional<ObjectStatus> HttpBackend::status_of(const std::string& name) const {
  const http::Response response = send({.method = "HEAD", .url = url_of(name)});
  if (response.fault != http::Response::Fault::none || http::is_transient(response)) {
    throw failure(response);
  }
  const auto size = parse_int(response.header("content-length"));
  if (!response.ok() || !size) return std::nullopt;
  return ObjectStatus{static_cast<std::uint64_t>(*size), is_from_an_earlier_day(response)};
}

bool HttpBackend::download(const std::string& name, std::uint64_t limit, const File& to,
                           const Arrival& on_arrival) const {
  const std::uint64_t first_end = limit > largest_unsplit ? mib : limit;
  const auto reached = download_stretch(name, {0, first_end}, limit, to, on_arrival);
  if (reached != first_end || first_end == limit) return reached.has_value();

  // One connection to an object store is far slower than the line.
  OrderedPool pool(streams_per_object);
  for (std::uint64_t first = first_end; first < limit; first += stretch_size) {
    const Stretch stretch{first, std::min(first + stretch_size, limit)};
    pool.submit([&, stretch] {
      if (download_stretch(name, stretch, limit, to, [](std::uint64_t) {}) != stretch.end) {
        throw Error("{} is cut short", name).rule(setback::damaged);
      }
      return [&, stretch] { on_arrival(stretch.end); };
    });
  }
  pool.drain();
  return true;
}

std::optional<std::uint64_t> HttpBackend::download_stretch(const std::string& name, Stretch stretch,
                                                           std::uint64_t limit, const File& to,
                                                           const Arrival& on_arrival) const {
  constexpr int range_not_satisfiable = 416;
  Receiver receiver(to, stretch.first, on_arrival);
  std::uint64_t end = 0;
  http::Request request{.url = url_of(name)};
  if (stretch.end - stretch.first < limit) {
    request.headers.push_back(fmt::format("Range: bytes={}-{}", stretch.first, stretch.end - 1));
  }
  request.on_headers = [&](const http::Response& response) {
    const auto range = http::content_range(response);
    if ((range ? range->first : 0) != stretch.first) {
      throw Error("the server sent another range than was asked for");
    }
    end = range ? stretch.end : limit;
    receiver.restart_at(stretch.first);
  };
  request.sink = [&](std::string_view bytes) {
    if (!fits(receiver.position(), bytes.size(), end)) throw oversized(name);
    receiver.take(bytes);
  };
  const http::Response response = send(request);
  if (response.ok()) return receiver.flush();
  if (means_missing(response) || response.status == range_not_satisfiable) return std::nullopt;
  throw failure(response);
}

void HttpBackend::upload(const std::string& name, const File& from, const Digest& digest) const {
  const std::uint64_t size = from.status().size;
  require({.method = "PUT",
           .url = url_of(name),
           .headers = {"Content-Type: application/octet-stream"},
           .body = {.file = &from, .count = size},
           .allowance = time_to_store(size)},
          digest);
}

http::Response HttpBackend::exchange(http::Request request, const Digest& /*payload*/) const {
  if (token_) request.headers.push_back(fmt::format("Authorization: Bearer {}", trim(*token_)));
  return client_.send(request);
}

Error HttpBackend::failure(const http::Response& response) const {
  Error error("{}", response.reason);
  if (response.fault == http::Response::Fault::too_slow) {
    return std::move(error).fix("to wait longer, set FELLOE_REMOTE_CACHE_TIMEOUT");
  }
  if (!response.redirect.empty()) {
    return std::move(error).fix("felloe follows no redirect of a cache; give its final address");
  }
  if (http::is_throttled(response)) return std::move(error).rule(setback::busy);
  if (response.status == 413) return std::move(error).rule(setback::too_large);
  if (std::ranges::count(std::array{401, 403, 405, 501}, response.status) == 0) return error;
  return std::move(error).rule(setback::refused).fix("check the credentials");
}

bool HttpBackend::means_missing(const http::Response& response) const {
  return response.status == 404;
}

std::string HttpBackend::url_of(const std::string& name, const std::string& query) const {
  http::Url url = base_;
  url.path += name;
  if (!query.empty()) url.query = query;
  return url.text();
}

http::Response HttpBackend::send(const http::Request& request, const Digest& payload) const {
  const auto attempt = [&] {
    connections_.acquire();
    const auto release = [](auto* connections) { connections->release(); };
    const std::unique_ptr<std::counting_semaphore<>, decltype(release)> slot(&connections_);
    return exchange(request, payload);
  };
  int timeouts = 0;
  for (http::Backoff backoff(longest_wait);;) {
    http::Response response = attempt();
    if (response.fault == http::Response::Fault::too_slow) ++timeouts;
    const bool may_pass = is_retrying_ && timeouts < most_timeouts && http::is_transient(response);
    const auto pause = may_pass ? backoff.after(response) : std::nullopt;
    if (!pause) return response;
    pause_for(*pause);
  }
}

http::Response HttpBackend::require(const http::Request& request, const Digest& payload) const {
  http::Response response = send(request, payload);
  if (!response.ok()) throw failure(response);
  return response;
}

Duration HttpBackend::time_to_store(std::uint64_t bytes) {
  return std::chrono::seconds(bytes / (20 * mib));
}

std::unique_ptr<Backend> make_http_backend(http::Url url, const Environment& env) {
  return std::make_unique<HttpBackend>(std::move(url), env);
}

}  // namespace felloe::store
