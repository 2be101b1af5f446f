// Perl's regular expressions, over bytes that need not be UTF-8.
#pragma once

#include <memory>

#include "base/text.hpp"

namespace felloe::actions {

/// `^` and `$` match at each line, and `.` matches no line end. Safe from several threads.
class Regex {
 public:
  /// Views into the text that was searched.
  struct Match {
    std::string_view whole;
    std::vector<std::string_view> groups;  ///< Empty for one that took no part.
  };

  /// Throws an Error if `pattern` is no regular expression.
  explicit Regex(std::string pattern);

  const std::string& pattern() const { return pattern_; }
  std::size_t groups() const;

  /// These throw an Error if the search is too costly to finish.
  std::optional<Match> find(std::string_view text, std::size_t from = 0) const;
  std::vector<Match> find_all(std::string_view text) const;
  /// `text` with each match replaced by `to`, where `${1}` is a group; nothing without a match.
  std::optional<std::string> replace(std::string_view text, std::string_view to) const;

 private:
  struct Compiled;

  std::string pattern_;
  std::shared_ptr<const Compiled> compiled_;
};

std::vector<Regex> regexes(const Strings& patterns);

}  // namespace felloe::actions
