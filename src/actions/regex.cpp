#include "actions/regex.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>

#include "base/error.hpp"

namespace felloe::actions {
namespace {

template <typename Type>
using Owned = std::unique_ptr<Type, void (*)(Type*)>;

PCRE2_SPTR as_units(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data());
}

std::string describe(int code) {
  std::array<PCRE2_UCHAR, 200> words{};
  const int length = pcre2_get_error_message(code, words.data(), words.size());
  return {words.begin(), words.begin() + std::max(length, 0)};
}

}  // namespace

struct Regex::Compiled {
  Owned<pcre2_code> code;
};

Regex::Regex(std::string pattern) : pattern_(std::move(pattern)) {
  const Owned<pcre2_compile_context> options(pcre2_compile_context_create(nullptr),
                                             pcre2_compile_context_free);
  pcre2_set_newline(options.get(), PCRE2_NEWLINE_ANYCRLF);
  int fault = 0;
  PCRE2_SIZE offset = 0;
  Owned<pcre2_code> code(pcre2_compile(as_units(pattern_), pattern_.size(), PCRE2_MULTILINE, &fault,
                                       &offset, options.get()),
                         pcre2_code_free);
  if (!code) {
    throw Error("'{}' is not a regular expression: {}", pattern_, describe(fault))
        .fix("correct it; a backslash makes a character such as ( or [ plain text");
  }
  compiled_ = std::make_shared<const Compiled>(Compiled{std::move(code)});
}

std::size_t Regex::groups() const {
  std::uint32_t count = 0;
  pcre2_pattern_info(compiled_->code.get(), PCRE2_INFO_CAPTURECOUNT, &count);
  return count;
}

std::optional<Regex::Match> Regex::find(std::string_view text, std::size_t from) const {
  if (from > text.size()) return std::nullopt;
  const pcre2_code* code = compiled_->code.get();
  const Owned<pcre2_match_data> data(pcre2_match_data_create_from_pattern(code, nullptr),
                                     pcre2_match_data_free);
  const int count = pcre2_match(code, as_units(text), text.size(), from, 0, data.get(), nullptr);
  if (count == PCRE2_ERROR_NOMATCH) return std::nullopt;
  if (count < 0) throw Error("cannot search for '{}': {}", pattern_, describe(count));
  const PCRE2_SIZE* ends = pcre2_get_ovector_pointer(data.get());
  const auto piece = [&](std::size_t number) {
    const PCRE2_SIZE start = ends[2 * number];
    return start == PCRE2_UNSET ? std::string_view()
                                : text.substr(start, ends[2 * number + 1] - start);
  };
  Match match{piece(0)};
  for (std::size_t number = 1; number <= groups(); ++number) match.groups.push_back(piece(number));
  return match;
}

std::vector<Regex::Match> Regex::find_all(std::string_view text) const {
  std::vector<Match> matches;
  std::size_t from = 0;
  while (auto match = find(text, from)) {
    from = (match->whole.data() - text.data()) + std::max<std::size_t>(match->whole.size(), 1);
    matches.push_back(std::move(*match));
  }
  return matches;
}

std::optional<std::string> Regex::replace(std::string_view text, std::string_view to) const {
  std::string result(text.size() + 1, '\0');
  while (true) {
    PCRE2_SIZE size = result.size();
    const int count = pcre2_substitute(
        compiled_->code.get(), as_units(text), text.size(), 0,
        PCRE2_SUBSTITUTE_GLOBAL | PCRE2_SUBSTITUTE_UNSET_EMPTY | PCRE2_SUBSTITUTE_OVERFLOW_LENGTH,
        nullptr, nullptr, as_units(to), to.size(), reinterpret_cast<PCRE2_UCHAR*>(result.data()),
        &size);
    const bool needs_room = count == PCRE2_ERROR_NOMEMORY && size > result.size();
    if (count < 0 && !needs_room) {
      throw Error("cannot replace '{}' by '{}': {}", pattern_, to, describe(count));
    }
    if (count == 0) return std::nullopt;
    result.resize(size);
    if (count > 0) return result;
  }
}

std::vector<Regex> regexes(const Strings& patterns) {
  return collect<std::vector<Regex>>(patterns, std::identity());
}

}  // namespace felloe::actions
