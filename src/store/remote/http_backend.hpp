#pragma once

#include <atomic>
#include <semaphore>

#include "base/http_retry.hpp"
#include "store/remote/backend.hpp"

namespace felloe::store {

/// Objects under one URL, by GET and PUT. Where the server has them, HEAD spares uploads and
/// ranges speed up downloads. Redirects are not followed.
class HttpBackend : public Backend {
 public:
  /// Throws an Error if $FELLOE_REMOTE_CACHE_TIMEOUT is not a duration. `keep_on` throws to cancel
  /// a request.
  HttpBackend(http::Url base, const Environment& env,
              std::function<void()> keep_on = throw_if_interrupted);

  std::optional<ObjectStatus> status_of(const std::string& name) const override;
  bool download(const std::string& name, std::uint64_t limit, const File& to,
                const Arrival& on_arrival) const override;
  void upload(const std::string& name, const File& from, const Digest& digest) const override;
  void set_retrying(bool is_wanted) override { is_retrying_ = is_wanted; }

 protected:
  static constexpr int streams_per_object = 4;

  /// One attempt, with what proves who is asking. `payload` is the SHA-256 of the body.
  virtual http::Response exchange(http::Request request, const Digest& payload) const;
  /// For an answer that is not a success.
  virtual Error failure(const http::Response& response) const;
  virtual bool means_missing(const http::Response& response) const;

  const http::Client& client() const { return client_; }
  /// `query` is encoded already.
  std::string url_of(const std::string& name, const std::string& query = {}) const;
  /// Tries again after faults that may pass.
  http::Response send(const http::Request& request, const Digest& payload = sha256("")) const;
  /// Sends a request; anything except success is an Error.
  http::Response require(const http::Request& request, const Digest& payload = sha256("")) const;
  /// How long a server may take to put this much on its disks.
  static Duration time_to_store(std::uint64_t bytes);

 private:
  struct Stretch {
    std::uint64_t first;
    std::uint64_t end;
  };
  /// Returns where it got to, or nothing on a miss. If the server knows no ranges, the stretch at
  /// the start becomes the whole object.
  std::optional<std::uint64_t> download_stretch(const std::string& name, Stretch stretch,
                                                std::uint64_t limit, const File& to,
                                                const Arrival& on_arrival) const;

  http::Url base_;
  std::optional<std::string> token_;
  http::Client client_;
  std::atomic<bool> is_retrying_ = true;
  mutable std::counting_semaphore<> connections_{16};
};

}  // namespace felloe::store
