#include "base/secrets/secret_set.hpp"

#include <map>
#include <span>

#include "base/hash.hpp"
#include "base/url.hpp"

namespace felloe {
namespace {

using Piece = SecretSet::Piece;
using Match = SecretSet::Match;

constexpr std::size_t shortest_encoded = 8;
constexpr std::size_t shortest_line = 4;  // The lone braces of a JSON key give nothing away.

std::size_t pair_of(unsigned char first, unsigned char second) { return (first * 256U) + second; }

unsigned code_point(std::string_view character) {
  const unsigned lead = static_cast<unsigned char>(character[0]);
  unsigned code = character.size() == 1 ? lead : lead & (0x7FU >> character.size());
  for (const unsigned char byte : character.substr(1)) code = (code << 6U) | (byte & 0x3FU);
  return code;
}

Piece spellings_of(std::string_view character) {
  static const std::map<std::string_view, Strings> named{{"&", {"&amp;"}},
                                                         {"<", {"&lt;"}},
                                                         {">", {"&gt;"}},
                                                         {"\"", {"&quot;"}},
                                                         {"'", {"&apos;", R"('\'')", R"('"'"')"}},
                                                         {" ", {"+"}},
                                                         {"\n", {"\\n", "\r\n"}},
                                                         {"\r", {"\\r"}},
                                                         {"\t", {"\\t"}}};
  const unsigned code = code_point(character);
  Piece all{std::string(character),         fmt::format("\\{}", character),
            fmt::format("\\u{:04x}", code), fmt::format("\\u{:04X}", code),
            fmt::format("&#{};", code),     fmt::format("&#x{:x};", code),
            fmt::format("&#x{:X};", code)};
  std::string bytes;
  for (const unsigned char byte : character) bytes += fmt::format("%{:02X}", byte);
  append(all, {bytes, lower_case(bytes), replace_all(lower_case(bytes), "%", "\\x")});
  if (const auto more = named.find(character); more != named.end()) append(all, more->second);
  std::ranges::sort(all, std::greater(),
                    [](const auto& one) { return std::pair(one.size(), one); });
  all.erase(std::ranges::unique(all).begin(), all.end());
  return all;
}

std::vector<Piece> pieces_of(std::string_view text) {
  std::vector<Piece> pieces;
  while (!text.empty()) {
    const std::size_t word = std::ranges::find_if_not(text, is_word_char) - text.begin();
    const std::string_view run =
        text.substr(0, word > 0 ? word : std::max<std::size_t>(utf8_length(text), 1));
    pieces.push_back(word > 0 ? Piece{std::string(run)} : spellings_of(run));
    text.remove_prefix(run.size());
  }
  return pieces;
}

/// The digits of base64 that `text` alone decides, when it follows `offset` other bytes.
std::string in_base64(const std::string& text, std::size_t offset) {
  const std::size_t begin = ((offset * 4) + 2) / 3;
  const std::size_t end = (offset + text.size()) * 4 / 3;
  return to_base64(std::string(offset, '\0') + text).substr(begin, end - begin);
}

/// Walks along a text, piece by piece.
struct Cursor {
  std::string_view text;
  std::size_t at = 0;
  bool ran_out = false;  ///< The text ended within a spelling.

  bool take(std::span<const Piece> pieces) {
    if (pieces.empty()) return true;
    const std::size_t start = at;
    const std::string_view rest = text.substr(start);
    return std::ranges::any_of(pieces.front(), [&](std::string_view spelling) {
      ran_out |= spelling.size() > rest.size() && spelling.starts_with(rest);
      at = start + spelling.size();
      return rest.starts_with(spelling) && take(pieces.subspan(1));
    });
  }
};

/// The password of the URL whose "://" opens `text`.
std::optional<Match> match_login(std::string_view text, bool more_follows) {
  constexpr std::string_view mark = "://";
  constexpr std::size_t longest_login = 4096;
  if (!text.starts_with(mark)) {
    return more_follows && mark.starts_with(text) ? std::optional(Match()) : std::nullopt;
  }
  const std::string_view authority = text.substr(mark.size(), longest_login);
  const bool is_open = authority.size() < longest_login &&
                       authority.find_first_of("/ \t\r\n") == std::string_view::npos;
  if (more_follows && is_open) return Match();
  const std::string_view login = login_of(authority);
  if (login.empty()) return std::nullopt;
  return Match{mark.size() + login.find(':') + 1, mark.size() + login.size(), "a URL"};
}

}  // namespace

void SecretSet::add(const Secret& secret) {
  if (secret.text.empty() || contains(secrets_, secret)) return;
  secrets_.push_back(secret);
  Strings forms{secret.text};
  add_once(forms, http::percent_decode(secret.text));
  if (!trim(secret.text).empty()) add_once(forms, std::string(trim(secret.text)));
  for (const std::string& form : forms) {
    add_pattern({secret.origin, form, secret.before, secret.after}, false);
    if (!secret.before.empty() || form.size() < shortest_encoded) continue;
    for (const std::size_t offset : {0, 1, 2}) {
      add_pattern({secret.origin, in_base64(form, offset)}, false);
    }
  }
  for (const std::string_view line : lines(secret.text)) {
    if (line != secret.text && trim(line).size() >= shortest_line) {
      add_pattern({secret.origin, std::string(trim(line))}, true);
    }
  }
}

void SecretSet::add_pattern(const Secret& secret, bool is_line) {
  // Any binary holds a shorter one.
  const bool is_short = (secret.before + secret.text).size() < shortest_line;
  Pattern pattern{secret.origin,           pieces_of(secret.before), pieces_of(secret.text),
                  pieces_of(secret.after), secret.text.size(),       is_line || is_short};
  for (const std::string& start :
       (pattern.before.empty() ? pattern.text : pattern.before).front()) {
    for (unsigned second = 0; second < 256; ++second) {
      first_two_.set(pair_of(start[0], start.size() > 1 ? start[1] : second));
    }
  }
  const auto place =
      std::ranges::upper_bound(patterns_, pattern.size, std::greater(), &Pattern::size);
  patterns_.insert(place, std::move(pattern));
}

std::optional<Match> SecretSet::find(std::string_view text, Purpose purpose,
                                     bool more_follows) const {
  if (patterns_.empty() && purpose != Purpose::log) return std::nullopt;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool is_candidate = at + 1 == text.size() ||
                              first_two_[pair_of(text[at], text[at + 1])] ||
                              (purpose == Purpose::log && text[at] == ':');
    if (!is_candidate) continue;
    if (const auto match = match_at(text.substr(at), purpose, more_follows)) {
      return Match{at + match->begin, at + match->end, match->origin};
    }
  }
  return std::nullopt;
}

std::optional<Match> SecretSet::match_at(std::string_view text, Purpose purpose,
                                         bool more_follows) const {
  for (const Pattern& pattern : patterns_) {
    if (pattern.is_weak && purpose == Purpose::search) continue;
    Cursor cursor{text};
    Match match{.origin = pattern.origin};
    bool is_whole = cursor.take(pattern.before);
    match.begin = cursor.at;
    is_whole = is_whole && cursor.take(pattern.text);
    match.end = cursor.at;
    is_whole = is_whole && cursor.take(pattern.after);
    if (more_follows && cursor.ran_out) return Match();
    if (is_whole) return match;
  }
  return purpose == Purpose::log ? match_login(text, more_follows) : std::nullopt;
}

std::string Masker::advance(std::string_view bytes, bool more_follows) {
  const std::string joined = held_.empty() ? "" : std::move(held_).append(bytes);
  std::string_view rest = joined.empty() ? bytes : joined;
  std::string masked;
  held_.clear();
  while (const auto match = secrets_->find(rest, purpose_, more_follows)) {
    masked += rest.substr(0, match->begin);
    if (match->origin.empty()) {
      held_ = rest.substr(match->begin);
      return masked;
    }
    found_ = match->origin;
    const std::string_view secret = rest.substr(match->begin, match->end - match->begin);
    masked += replace_ ? replace_({found_, std::string(secret)}) : "***";
    rest.remove_prefix(match->end);
  }
  return masked.append(rest);
}

}  // namespace felloe
