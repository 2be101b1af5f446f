#include "store/remote/s3_backend.hpp"

#include "base/bytes.hpp"
#include "base/secrets/known.hpp"
#include "base/threads.hpp"
#include "store/store.hpp"

namespace felloe::store {
namespace {

constexpr std::uint64_t least_part_size = 16 * mib;
constexpr std::uint64_t most_parts = 10'000;
constexpr Duration time_to_join_parts = std::chrono::minutes(1);

/// S3 sends its status before it has done the work, and reports a failure in the body.
bool has_failed_late(const http::Request& request, const http::Response& response) {
  return response.ok() && (contains(response.body, "<Error>") ||
                           (request.method == "POST" && trim(response.body).empty()));
}

bool has_expired(const http::Response& response) {
  return is_one_of(http::error_code(response),
                   {"ExpiredToken", "ExpiredTokenException", "TokenRefreshRequired"});
}

bool rejects_keys(const http::Response& response) {
  return has_expired(response) ||
         is_one_of(http::error_code(response), {"InvalidAccessKeyId", "InvalidToken",
                                                "InvalidTokenId", "SignatureDoesNotMatch"});
}

Environment transport_environment(Environment env, const AwsSettings& settings) {
  env["NETRC"] = "/dev/null";
  if (!settings.ca_bundle.empty()) env["CURL_CA_BUNDLE"] = settings.ca_bundle;
  return env;
}

}  // namespace

S3Backend::S3Backend(const http::Url& url, const Environment& env, AwsSettings settings,
                     std::function<void()> keep_on)
    : HttpBackend(bucket_url(settings, url.host, url.path), transport_environment(env, settings),
                  std::move(keep_on)),
      settings_(std::move(settings)),
      keyring_(env, settings_),
      farewell_client_({.env = transport_environment(env, settings_),
                        .patience = std::chrono::seconds(2),
                        .check = [] {}}) {}

void S3Backend::upload(const std::string& name, const File& from, const Digest& digest) const {
  upload_checked(name, from, digest, [] {});
}

void S3Backend::upload_checked(const std::string& name, const File& from, const Digest& digest,
                               const std::function<void()>& check) const {
  if (from.status().size <= 2 * least_part_size) {
    check();
    HttpBackend::upload(name, from, digest);
    return;
  }
  const std::string id = http::xml_element(
      require({.method = "POST", .url = url_of(name, "uploads=")}).body, "UploadId");
  if (id.empty()) throw Error("the server did not start a multipart upload");
  const std::string query = "uploadId=" + http::percent_encode(id);
  try {
    const Strings tags = upload_parts(name, query, from);
    check();
    complete(name, query, tags, from.status().size);
  } catch (...) {
    abort(url_of(name, query));
    throw;
  }
}

Strings S3Backend::upload_parts(const std::string& name, const std::string& query,
                                const File& from) const {
  const std::uint64_t size = from.status().size;
  const std::uint64_t part_size = std::max(least_part_size, size / most_parts + 1);
  Strings tags(align_up(size, part_size) / part_size);
  parallel_for(tags.size(), streams_per_object, [&](std::size_t index) {
    const std::uint64_t offset = index * part_size;
    const http::Body part{
        .file = &from, .offset = offset, .count = std::min(part_size, size - offset)};
    Sha256 hash;
    hash_stretch(hash, from, part.offset, part.count);
    tags[index] = require({.method = "PUT",
                           .url = url_of(name, fmt::format("partNumber={}&{}", index + 1, query)),
                           .body = part,
                           .allowance = time_to_store(part.count)},
                          hash.hex())
                      .header("etag");
  });
  return tags;
}

void S3Backend::complete(const std::string& name, const std::string& query, const Strings& tags,
                         std::uint64_t size) const {
  std::string xml = "<CompleteMultipartUpload>";
  for (std::size_t index = 0; index < tags.size(); ++index) {
    xml += fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", index + 1,
                       tags[index]);
  }
  xml += "</CompleteMultipartUpload>";
  const http::Response response = send({.method = "POST",
                                        .url = url_of(name, query),
                                        .headers = {"Content-Type: application/xml"},
                                        .body = {.text = xml},
                                        .allowance = time_to_store(size) + time_to_join_parts},
                                       sha256(xml));
  if (response.ok()) return;
  // An earlier attempt may have worked, and only its answer was lost.
  const auto stored = http::error_code(response) == "NoSuchUpload" ? status_of(name) : std::nullopt;
  if (!stored || stored->size != size) throw failure(response);
}

void S3Backend::abort(const std::string& url) const {
  try {
    farewell_client_.send(
        signed_with(keyring_.current(), {.method = "DELETE", .url = url}, sha256("")));
  } catch (const Error&) {
    return;  // The caller has the first fault to report.
  }
}

http::Request S3Backend::signed_with(const std::optional<AwsCredentials>& keys,
                                     http::Request request, const Digest& payload) const {
  if (keys) sign_request(request, payload, *keys, settings_.region, std::time(nullptr) + skew_);
  return request;
}

http::Response S3Backend::exchange(http::Request request, const Digest& payload) const {
  constexpr int most_corrections = 2;  // The clock, and the keys.
  for (int corrections = 0;; ++corrections) {
    const auto keys = keyring_.current();
    const std::time_t skew = skew_;
    http::Response response = client().send(signed_with(keys, request, payload));
    if (has_failed_late(request, response)) {
      response.status = 500;
      response.reason = "the server failed after it had answered 200";
    }
    if (!keys || response.status / 100 != 4 || corrections == most_corrections) return response;
    if (correct_clock(response, skew)) continue;
    if (!rejects_keys(response) || !keyring_.replace(*keys)) return response;
  }
}

bool S3Backend::correct_clock(const http::Response& response, std::time_t skew) const {
  constexpr std::time_t tolerated = 240;
  const auto there = response.time("date");
  if (!there || response.status == 404) return false;
  const std::time_t found = *there - std::time(nullptr);
  if (std::abs(found - skew) <= tolerated) return false;
  skew_ = found;
  return true;
}

/// Only the code is shown: the rest of an answer may quote the request, keys and all.
Error S3Backend::failure(const http::Response& response) const {
  Diagnostic fault = HttpBackend::failure(response).first();
  const std::string code = http::error_code(response);
  const auto is_word = [](const std::string& text) {
    return !text.empty() && text.size() <= 60 && std::ranges::all_of(text, is_word_char);
  };
  if (is_word(code)) fault.message += fmt::format(" ({})", code);
  fault.message = masked(fault.message);
  const std::string region = response.header("x-amz-bucket-region");
  if (!region.empty() && region != settings_.region) {
    fault.fix = fmt::format("set AWS_REGION={:.30}", masked(region));
  } else if (has_expired(response)) {
    fault.rule = setback::busy;  // They may yet be renewed.
    fault.fix = "renew the AWS keys; felloe sees new ones in the profile, but not in variables";
  } else if (code == "RequestTimeTooSkewed") {
    fault.fix = "set this machine's clock";
  } else if (code == "AccessDenied") {
    fault.fix = keyring_.current()
                    ? "allow s3:GetObject and s3:ListBucket, and s3:PutObject for storing"
                    : "felloe found no AWS keys; set AWS_ACCESS_KEY_ID and "
                      "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE";
  }
  return Error({fault});
}

bool S3Backend::means_missing(const http::Response& response) const {
  return response.status == 404 && http::error_code(response) != "NoSuchBucket";
}

std::unique_ptr<Backend> make_s3_backend(const http::Url& url, const Environment& env) {
  return std::make_unique<S3Backend>(url, env, read_aws_settings(env));
}

}  // namespace felloe::store
