#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace felloe {

/// A SHA-256 as 64 lower-case hex digits.
using Digest = std::string;

class Sha256 {
 public:
  Sha256();

  void update(std::string_view bytes);
  /// Adds `bytes` behind their length, so that neighbouring fields cannot run together.
  Sha256& field(std::string_view bytes);

  /// Either of these ends the hash.
  std::string raw();
  Digest hex();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

Digest sha256(std::string_view bytes);
Digest sha256_file(const std::filesystem::path& path);
bool is_digest(std::string_view text);
std::string to_hex(std::string_view bytes);
/// Hex digits that no other process, here or on another host, will draw.
std::string random_hex(std::size_t digits);

}  // namespace felloe
