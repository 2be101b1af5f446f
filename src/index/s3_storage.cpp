// S3 swaps by a conditional PUT. It is not asked to copy or remove on a condition, since MinIO
// would ignore that.

#include "index/storage.hpp"
#include "store/remote/s3_backend.hpp"

namespace felloe::index {
namespace {

std::string key_of(const std::string& name) { return http::percent_encode(name, "/"); }

/// pip and uv refuse a page of any other type.
std::string_view content_type(std::string_view name) {
  if (name.ends_with(".json")) return "application/json";
  const bool is_page = name.empty() || name.ends_with('/') || name.ends_with(".html");
  return is_page ? "text/html; charset=utf-8" : "text/plain; charset=utf-8";
}

class S3Storage final : public Storage, private store::S3Backend {
 public:
  S3Storage(const http::Url& url, const Environment& env, const store::AwsSettings& settings,
            Check keep_on)
      : S3Backend(url, env, settings, std::move(keep_on)),
        bucket_(store::bucket_url(settings, url.host, "")),
        prefix_(join(split(url.path, '/'), "/")) {
    if (!prefix_.empty()) prefix_ += '/';
  }

  std::string url() const override { return http::without_credentials(url_of("")); }

  /// S3 itself serves no index.html for a folder, and a website in front of it serves nothing else.
  Strings page_names(const std::string& folder) const override {
    if (prefix_.empty() && folder.empty()) return {"index.html"};
    return {folder + "index.html", folder};
  }

  std::optional<Stored> read(const std::string& name) const override {
    return get(url_of(key_of(name)));
  }

  std::optional<std::uint64_t> size_of(const std::string& name) const override {
    const auto status = status_of(key_of(name));
    return status ? std::optional(status->size) : std::nullopt;
  }

  std::optional<Digest> hash_of(const std::string& name) const override {
    std::optional<Sha256> hash;
    const bool exists = fetch({.url = url_of(key_of(name)),
                               .on_headers = [&](const http::Response&) { hash.emplace(); },
                               .sink = [&](std::string_view bytes) { hash->update(bytes); }});
    return exists ? std::optional(hash->hex()) : std::nullopt;
  }

  Strings list(const std::string& folder) const override {
    constexpr std::string_view tag = "<Key>";
    Strings names;
    http::Url url = bucket_;
    std::string token;
    do {
      url.query = "list-type=2&delimiter=%2F&prefix=" + http::percent_encode(prefix_ + folder);
      if (!token.empty()) url.query += "&continuation-token=" + http::percent_encode(token);
      const std::string xml = get(url.text()).value_or(Stored()).text;
      for (auto at = xml.find(tag); at != std::string::npos; at = xml.find(tag, at + 1)) {
        const std::string key = http::xml_element(std::string_view(xml).substr(at), "Key");
        names.emplace_back(file_name_of(key));
      }
      token = http::xml_element(xml, "NextContinuationToken");
    } while (!token.empty());
    return names;
  }

  bool swap(const std::string& name, const std::optional<Stored>& expected,
            const std::string& text) const override {
    const http::Response response =
        send({.method = "PUT",
              .url = url_of(key_of(name)),
              .headers = {expected ? "If-Match: " + expected->etag : "If-None-Match: *",
                          fmt::format("Content-Type: {}", content_type(name)),
                          "Cache-Control: no-cache"},
              .body = {.text = text}},
             sha256(text));
    if (response.ok()) return true;
    if (response.status == 412 || http::error_code(response) == "ConditionalRequestConflict") {
      return false;
    }
    // A server may refuse before it has read the body, and hang up while that is still being sent.
    if (response.fault == http::Response::Fault::broken &&
        read(name).value_or(Stored()).etag != expected.value_or(Stored()).etag) {
      return false;
    }
    throw failure(response);
  }

  void put(const std::string& name, const File& file, const Digest& digest,
           const Check& check) const override {
    upload_checked(key_of(name), file, digest, check);
  }

  void remove(const std::string& name) const override {
    const http::Response response = send({.method = "DELETE", .url = url_of(key_of(name))});
    if (response.ok() || means_missing(response)) return;
    if (http::error_code(response) != "AccessDenied") throw failure(response);
    throw failure(response).fix("allow s3:DeleteObject, and run the command again");
  }

 private:
  /// False if the object is missing.
  bool fetch(const http::Request& request) const {
    const http::Response response = send(request);
    if (!response.ok() && !means_missing(response)) throw failure(response);
    return response.ok();
  }

  std::optional<Stored> get(const std::string& url) const {
    Stored stored;
    const bool exists = fetch(
        {.url = url,
         .on_headers = [&](const http::Response& answer) { stored = {{}, answer.header("etag")}; },
         .sink = [&](std::string_view bytes) { stored.text += bytes; }});
    return exists ? std::optional(std::move(stored)) : std::nullopt;
  }

  /// The backend's rules are for the cache, which carries on after an error.
  Error failure(const http::Response& response) const override {
    return S3Backend::failure(response).rule("").note("the index is at " + url());
  }

  http::Url bucket_;
  std::string prefix_;  ///< Empty, or ending in a slash.
};

}  // namespace

std::unique_ptr<Storage> make_s3_storage(const http::Url& url, const Environment& env,
                                         Check keep_on) {
  return std::make_unique<S3Storage>(url, env, store::read_aws_settings(env), std::move(keep_on));
}

}  // namespace felloe::index
