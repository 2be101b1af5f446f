#pragma once

#include "store/remote/http_backend.hpp"
#include "store/remote/keyring.hpp"

namespace felloe::store {

/// Objects under s3://BUCKET/PREFIX. It signs each request, and sends large files in parts.
class S3Backend : public HttpBackend {
 public:
  S3Backend(const http::Url& url, const Environment& env, AwsSettings settings,
            std::function<void()> keep_on = throw_if_interrupted);

  void upload(const std::string& name, const File& from, const Digest& digest) const override;

 protected:
  /// No server can hold a file that comes in parts against `digest`. So `check` is called before
  /// they are joined, or before a small file is sent, and throws to keep the file out.
  void upload_checked(const std::string& name, const File& from, const Digest& digest,
                      const std::function<void()>& check) const;
  Error failure(const http::Response& response) const override;
  bool means_missing(const http::Response& response) const override;

 private:
  /// Returns their ETags.
  Strings upload_parts(const std::string& name, const std::string& query, const File& from) const;
  void complete(const std::string& name, const std::string& query, const Strings& tags,
                std::uint64_t size) const;
  /// Otherwise the parts stay in the bucket, unseen and paid for.
  void abort(const std::string& url) const;
  http::Request signed_with(const std::optional<AwsCredentials>& keys, http::Request request,
                            const Digest& payload) const;
  http::Response exchange(http::Request request, const Digest& payload) const override;
  /// Takes the server's time if that may be why it refused a request, which was signed with `skew`.
  /// An answer to HEAD has no body that would say so.
  bool correct_clock(const http::Response& response, std::time_t skew) const;

  AwsSettings settings_;
  mutable Keyring keyring_;
  mutable std::atomic<std::time_t> skew_ = 0;  ///< How far the server's clock is ahead.
  http::Client farewell_client_;               ///< Works after an interrupt too.
};

}  // namespace felloe::store
