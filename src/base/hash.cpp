#include "base/hash.hpp"

#include <openssl/evp.h>

#include <array>
#include <random>

#include "base/error.hpp"
#include "base/file.hpp"

namespace felloe {
namespace {

constexpr std::string_view hex_digits = "0123456789abcdef";

/// Fetched once: OpenSSL 3 otherwise searches its providers, under a lock, for every hash.
const EVP_MD* algorithm() {
  static const EVP_MD* const fetched = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  return fetched;
}

}  // namespace

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  if (!context_ || EVP_DigestInit_ex(context_.get(), algorithm(), nullptr) != 1) {
    throw Error("OpenSSL offers no SHA-256").fix("check OPENSSL_CONF and the providers it loads");
  }
}

void Sha256::update(std::string_view bytes) {
  EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
}

Sha256& Sha256::field(std::string_view bytes) {
  update(std::to_string(bytes.size()) + ":");
  update(bytes);
  return *this;
}

std::string Sha256::raw() {
  std::array<unsigned char, 32> bytes{};
  EVP_DigestFinal_ex(context_.get(), bytes.data(), nullptr);
  return {bytes.begin(), bytes.end()};
}

Digest Sha256::hex() { return to_hex(raw()); }

Digest sha256(std::string_view bytes) {
  Sha256 hash;
  hash.update(bytes);
  return hash.hex();
}

Digest sha256_file(const fs::path& path) {
  Sha256 hash;
  File::open(path).stream([&](std::string_view chunk) { hash.update(chunk); });
  return hash.hex();
}

bool is_digest(std::string_view text) {
  return text.size() == 64 && text.find_first_not_of(hex_digits) == std::string_view::npos;
}

std::string to_hex(std::string_view bytes) {
  std::string text;
  text.reserve(2 * bytes.size());
  for (const char c : bytes) {
    const auto byte = static_cast<unsigned char>(c);
    text += hex_digits[byte >> 4U];
    text += hex_digits[byte & 0xFU];
  }
  return text;
}

std::string random_hex(std::size_t digits) {
  thread_local std::mt19937_64 engine = [] {
    std::random_device device;
    std::seed_seq seed{device(), device(), device(), device()};
    return std::mt19937_64(seed);
  }();
  std::string text(digits, '0');
  for (char& digit : text) digit = hex_digits[engine() % 16];
  return text;
}

}  // namespace felloe
