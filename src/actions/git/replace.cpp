#include "actions/git/replace.hpp"

#include "actions/regex.hpp"
#include "base/error.hpp"

namespace felloe::actions {
namespace {

/// PCRE2 writes groups as ${1}, and sed and Python as \1. Here $ is only a dollar sign.
std::string to_substitution(std::string_view to) {
  std::string result;
  for (std::size_t at = 0; at < to.size(); ++at) {
    const char next = at + 1 < to.size() ? to[at + 1] : ' ';
    if (to[at] == '\\' && next >= '0' && next <= '9') {
      result += fmt::format("${{{}}}", to[++at]);
    } else if (to[at] == '\\' && next == '\\') {
      result += to[++at];
    } else {
      result.append(to[at] == '$' ? 2 : 1, to[at]);
    }
  }
  return result;
}

bool has_only_crlf(std::string_view text) {
  return contains(text, "\r\n") && !contains(replace_all(text, "\r\n", ""), "\n");
}

/// The line that shares the most words with `pattern`, which often differs only in its quotes.
std::string closest_line(std::string_view text, std::string pattern) {
  std::ranges::replace_if(pattern, [](char c) { return !is_word_char(c); }, ' ');
  const Strings wanted = words(pattern);
  std::string closest;
  std::size_t best = 3;
  for (const std::string_view line : lines(text)) {
    std::size_t shared = 0;
    for (const std::string& word : wanted) shared += contains(line, word) ? word.size() : 0;
    if (shared <= best) continue;
    best = shared;
    closest = fmt::format("the closest line is: {}", code_point_slice(trim(line), 0, 160));
  }
  return closest;
}

}  // namespace

Replacement Replacement::from_value(const Value& value) {
  const bool is_regex = !value["regex"].is_null();
  Replacement replacement{value["file"].string_or(""),
                          value[is_regex ? "regex" : "from"].string_or(""), is_regex,
                          value["to"].string_or("")};
  if (replacement.file.empty() || replacement.pattern.empty() || value["to"].is_null() ||
      (is_regex && !value["from"].is_null())) {
    throw Error("each item of git.replace needs a `file`, either `from` or `regex`, and `to`")
        .fix(R"(write { file = "setup.py", from = "old", to = "new" })");
  }
  if (is_regex) static_cast<void>(Regex(replacement.pattern));
  return replacement;
}

std::optional<std::string> Replacement::apply(std::string_view text) const {
  const std::string_view body = without_bom(text);
  const bool is_crlf = has_only_crlf(body) && !contains(pattern + to, "\r");
  const std::string plain = is_crlf ? replace_all(body, "\r\n", "\n") : std::string(body);
  if (!is_regex && !contains(plain, pattern)) return std::nullopt;
  const auto changed = is_regex ? Regex(pattern).replace(plain, to_substitution(to))
                                : replace_all(plain, pattern, to);
  if (!changed) return std::nullopt;
  return std::string(text.substr(0, text.size() - body.size())) +
         (is_crlf ? replace_all(*changed, "\n", "\r\n") : *changed);
}

void Replacement::apply_in(const fs::path& root) const {
  const fs::path path = fs::weakly_canonical(root / file);
  if (!is_within(path.native(), fs::canonical(root).native())) {
    throw Error("git.replace names {}, which is outside the checkout", file)
        .fix("give a path relative to the top of the checkout");
  }
  if (!is_file(path)) throw Error("git.replace names {}, and the checkout has no such file", file);
  const std::string text = read_file(path);
  const auto changed = apply(text);
  if (!changed) {
    throw Error("{} {} '{}'", file, is_regex ? "has no match for" : "does not hold", pattern)
        .hint(closest_line(text, pattern))
        .fix("bring git.replace in line with this commit");
  }
  write_file(path, *changed);
}

}  // namespace felloe::actions
