// Finding secrets in text, however a tool has escaped them.
#pragma once

#include <bitset>
#include <memory>

#include "base/secrets/secret.hpp"

namespace felloe {

/// Matches its secrets as they are, in base64, and with any of their characters escaped as URLs,
/// XML, JSON, Python or a shell would.
class SecretSet {
 public:
  enum class Purpose {
    search,  ///< Only whole secrets, since a hit keeps a file out of the cache.
    mask,    ///< Also each line of a secret, since tools indent and prefix what they echo.
    log,     ///< Also the password of any URL, even one that felloe has not seen enter.
  };

  struct Match {
    std::size_t begin = 0;
    std::size_t end = 0;
    /// Empty if the text ends in what may be the start of a secret, from `begin` on.
    std::string_view origin;
  };

  void add(const Secret& secret);
  const std::vector<Secret>& all() const { return secrets_; }

  /// The first match, and the longest of those that begin there.
  std::optional<Match> find(std::string_view text, Purpose purpose, bool more_follows) const;

  /// A run of text, as its possible spellings in order of falling length.
  using Piece = Strings;

 private:
  struct Pattern {
    std::string origin;
    std::vector<Piece> before, text, after;
    std::size_t size = 0;
    bool is_weak = false;  ///< Worth masking, but no proof that a file holds the secret.
  };

  void add_pattern(const Secret& secret, bool is_line);
  std::optional<Match> match_at(std::string_view text, Purpose purpose, bool more_follows) const;

  std::vector<Secret> secrets_;
  std::vector<Pattern> patterns_;   ///< Longest first.
  std::bitset<1 << 16> first_two_;  ///< The pairs of bytes that a pattern can begin with.
};

/// Replaces secrets with *** in a stream that comes in pieces.
class Masker {
 public:
  /// Gives what stands in for a secret, as it was spelled there, instead of the stars.
  using Replace = std::function<std::string(const Secret&)>;

  explicit Masker(std::shared_ptr<const SecretSet> secrets,
                  SecretSet::Purpose purpose = SecretSet::Purpose::mask, Replace replace = {})
      : secrets_(std::move(secrets)), purpose_(purpose), replace_(std::move(replace)) {}

  /// Holds back the end of `bytes` while it may be the start of a secret.
  std::string feed(std::string_view bytes) { return advance(bytes, true); }
  /// Masks the last piece, and returns what was held back with it.
  std::string finish(std::string_view bytes = {}) { return advance(bytes, false); }
  const SecretSet& secrets() const { return *secrets_; }
  /// The origin of the last secret that it has masked; empty if there was none.
  const std::string& found() const { return found_; }

 private:
  std::string advance(std::string_view bytes, bool more_follows);

  std::shared_ptr<const SecretSet> secrets_;
  SecretSet::Purpose purpose_;
  Replace replace_;
  std::string held_;
  std::string found_;
};

}  // namespace felloe
