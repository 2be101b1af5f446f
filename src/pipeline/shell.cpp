#include "pipeline/shell.hpp"

#include <algorithm>
#include <map>

#include "pipeline/filters.hpp"
#include "pipeline/limits.hpp"

namespace felloe::pipeline {
namespace {

/// Stands for a placeholder in the scanned text. Templates hold no NUL of their own.
constexpr char mark = '\0';

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

bool is_reserved(std::string_view word) {
  return is_one_of(word, {"!",    "{",      "}",    "case", "coproc", "do",       "done",
                          "elif", "else",   "esac", "fi",   "for",    "function", "if",
                          "in",   "select", "then", "time", "until",  "while"});
}

bool is_assignment(std::string_view word) {
  const auto* end = std::ranges::find_if_not(word, is_word_char);
  const std::string_view rest(end, word.end());
  return end != word.begin() && (rest.starts_with('=') || rest.starts_with("+="));
}

struct Hazard {
  std::string_view place;
  std::string_view fix = "put the value in the step's `env`, and use that variable here";
};

constexpr Hazard in_arithmetic{"in arithmetic, which can run commands",
                               "compare with [ ... ] and calculate with expr, which take text"};

struct Word {
  std::string_view text;
  std::size_t first_mark = 0;
  std::size_t end_mark = 0;
};

struct HereDocument {
  std::string delimiter;
  bool strips_tabs = false;
  bool joins_lines = false;
};

class Scanner {
 public:
  explicit Scanner(const Template& script) : text_(join(script.literals, {&mark, 1})) {
    commands(false);
  }

  std::vector<Quoting> quotings;
  std::vector<std::size_t> after_variable;  ///< Marks that would lengthen a `$name`.
  std::map<std::size_t, Hazard> hazards;
  Strings programs;

 private:
  /// Scans to the end of the text or, inside `$(`, past the matching `)`.
  void commands(bool substitution) {
    std::vector<Word> words;
    int parentheses = 0;
    int cases = 0;  // Inside `case`, a lone `)` ends a pattern.
    while (!done()) {
      const bool in_test = is_open_test(words);
      if (take(" ") || take("\t") || take("\\\n") || redirection()) continue;
      if (peek() == '#') {
        comment();
      } else if (!in_test && take("((")) {
        enclosed('(', ')', 2, in_arithmetic);
      } else if (!at_word_end()) {
        words.push_back(word(in_test));
        if (command_index(words) + 1 == words.size() && words.back().text == "case") ++cases;
        if (words.size() == 1 && words.back().text == "esac") --cases;
      } else {
        const char separator = text_[at_++];
        if (separator == '\n') here_documents();
        if (in_test) continue;
        finish_command(std::exchange(words, {}));
        if (separator == '(') ++parentheses;
        if (separator != ')') continue;
        if (parentheses == 0 && cases <= 0 && substitution) return;
        parentheses = std::max(0, parentheses - 1);
      }
    }
    finish_command(words);
  }

  bool redirection() {
    if (take("<<<")) return true;
    if (take("<<")) {
      const bool strips_tabs = take("-");
      const Word end = operand({"in a here-document's delimiter"});
      std::string delimiter(end.text);
      const bool quoted =
          std::erase_if(delimiter, [](char c) { return contains("'\"\\", {&c, 1}); }) > 0;
      pending_.push_back({delimiter, strips_tabs, !quoted});
      return true;
    }
    if (!take(">&") && !take("<&")) return take("<") || take(">");
    operand({"after >&, whose operand bash expands twice", "redirect with > or &>"});
    return true;
  }

  Word operand(Hazard hazard) {
    while (take(" ") || take("\t")) {
    }
    const Word found = word(false);
    refuse(found, hazard);
    return found;
  }

  Word word(bool in_test) {
    const std::size_t start = at_;
    const std::size_t first_mark = quotings.size();
    while (!done() && !at_word_end()) piece(Quoting::attached);
    const Word found{std::string_view(text_).substr(start, at_ - start), first_mark,
                     quotings.size()};
    // Before `>` a number would name a descriptor, and inside [[ ]] a bare `-f` is an operator.
    const bool alone = found.text.size() == 1 && found.text[0] == mark;
    if (alone && !in_test && !looking_at("<") && !looking_at(">")) quotings.back() = Quoting::word;
    const std::size_t index_end = std::min(found.text.find("]="), found.text.find("]+="));
    if (index_end != std::string::npos && found.text.find('[') < found.text.find('=') &&
        found.text.find(mark) < index_end && !found.text.starts_with('\'') &&
        !found.text.starts_with('"')) {
      refuse(found, in_arithmetic);
    }
    return found;
  }

  /// One character, or one quoted or substituted stretch, outside quotes or inside double ones.
  void piece(Quoting quoting) {
    const char c = text_[at_++];
    if (c == mark) {
      quotings.push_back(quoting);
    } else if (c == '\\') {
      if (!done()) inert({"after a backslash", "remove the backslash, or double it"});
    } else if (c == '$') {
      dollar(quoting);
    } else if (c == '`') {
      escaped_until('`', {"between backticks", "write $(...) instead"});
    } else if (c == '"' && quoting != Quoting::double_) {
      while (!done() && !take("\"")) piece(Quoting::double_);
    } else if (c == '\'' && quoting != Quoting::double_) {
      for (; !done() && !take("'"); ++at_) {
        if (peek() == mark) quotings.push_back(Quoting::single);
      }
    }
  }

  void dollar(Quoting quoting) {
    if (++depth_ > limits::nesting) throw Error("this script nests too deeply");
    while (take("\\\n")) {
    }
    if (take("((")) {
      enclosed('(', ')', 2, in_arithmetic);
    } else if (take("(")) {
      commands(true);
    } else if (take("[")) {
      enclosed('[', ']', 1, in_arithmetic);
    } else if (take("{")) {
      enclosed(mark, '}', 1, {"inside ${...}"});
    } else if (quoting != Quoting::double_ && take("'")) {
      escaped_until('\'', {"inside $'...'", "close the quote before the placeholder"});
    } else if (!done() && peek() == mark) {
      inert({"right after $", "remove the $: a placeholder is written {{ name }}"});
    } else if (!take("$")) {
      while (!done() && is_word_char(peek())) ++at_;
      while (take("\\\n")) {
      }
      if (!done() && peek() == mark) after_variable.push_back(quotings.size());
    }
    --depth_;
  }

  /// Scans past the bracket that closes `open` levels, and refuses every placeholder on the way.
  void enclosed(char opener, char closer, int open, Hazard hazard) {
    const std::size_t first_mark = quotings.size();
    while (!done() && open > 0) {
      if (peek() == opener && opener != mark) ++open;
      if (peek() == closer) --open;
      piece(Quoting::attached);
    }
    refuse({{}, first_mark, quotings.size()}, hazard);
  }

  void escaped_until(char closer, Hazard hazard) {
    while (!done() && !take({&closer, 1})) {
      if (take("\\") && done()) return;
      inert(hazard);
    }
  }

  void comment() {
    for (; !done() && peek() != '\n'; ++at_) {
      if (peek() == mark) quotings.push_back(Quoting::comment);
    }
  }

  void here_documents() {
    for (const HereDocument& document : std::exchange(pending_, {})) {
      while (!done() && here_line(document) != document.delimiter) {
      }
    }
  }

  std::string here_line(const HereDocument& document) {
    std::string line;
    while (document.strips_tabs && take("\t")) {
    }
    while (!done() && !take("\n")) {
      if (document.joins_lines && take("\\\n")) continue;
      if (document.joins_lines && looking_at("\\\\")) line += text_[at_++];
      line += peek();
      inert({"in a here-document, which its text could end"});
    }
    return line;
  }

  /// The word that names the command, past assignments and words such as `if`.
  static std::size_t command_index(const std::vector<Word>& words) {
    const auto names_command = [](const Word& word) {
      return is_one_of(word.text, {"case", "for", "select"}) ||
             !(is_assignment(word.text) || is_reserved(word.text) ||
               is_one_of(word.text, {"builtin", "command", "env", "exec"}));
    };
    return std::ranges::find_if(words, names_command) - words.begin();
  }

  static bool is_open_test(const std::vector<Word>& words) {
    const std::size_t index = command_index(words);
    return index < words.size() && words[index].text == "[[" && words.back().text != "]]";
  }

  void finish_command(const std::vector<Word>& words) {
    const std::size_t index = command_index(words);
    if (index == words.size()) return;
    const std::string_view name = words[index].text;
    if (name.find_first_of({"$`'\"\\\0", 6}) == std::string::npos) programs.emplace_back(name);
    bool evaluates = is_one_of(name, {"eval", "trap"});
    bool calculates = name == "let";
    bool shell = is_shell(name);
    for (std::size_t at = index + 1; at < words.size(); ++at) {
      const std::string_view text = words[at].text;
      const bool has_next = at + 1 < words.size();
      if (evaluates) refuse(words[at], {"in text that the shell runs as a script"});
      if (calculates) refuse(words[at], in_arithmetic);
      if (is_one_of(name, {"declare", "local", "typeset"}) && is_option_with(text, 'i'))
        calculates = true;
      if (shell && has_next && is_option_with(text, 'c')) {
        refuse(words[at + 1], {"in text that another shell runs as a script"});
      }
      shell = is_shell(text) || (shell && (text.starts_with('-') || text == "pipefail"));
      if (name == "[[" && has_next &&
          is_one_of(text, {"-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-v"})) {
        refuse(words[at - 1], in_arithmetic);
        refuse(words[at + 1], in_arithmetic);
      }
    }
  }

  static bool is_shell(std::string_view word) {
    return is_one_of(word.substr(word.rfind('/') + 1), {"sh", "bash", "dash", "ksh", "zsh"});
  }

  static bool is_option_with(std::string_view word, char letter) {
    return word.starts_with('-') && !word.starts_with("--") && contains(word, {&letter, 1});
  }

  /// Passes one character that means nothing here. A placeholder is refused.
  void inert(Hazard hazard) {
    if (text_[at_++] != mark) return;
    hazards.emplace(quotings.size(), hazard);
    quotings.push_back(Quoting::attached);
  }

  void refuse(const Word& word, Hazard hazard) {
    for (std::size_t at = word.first_mark; at < word.end_mark; ++at) hazards.emplace(at, hazard);
  }

  bool done() const { return at_ >= text_.size(); }
  char peek() const { return text_[at_]; }
  bool at_word_end() const { return contains(" \t\n;&|()<>", {&text_[at_], 1}); }
  bool looking_at(std::string_view token) const {
    return text_.compare(at_, token.size(), token) == 0;
  }

  bool take(std::string_view token) {
    if (!looking_at(token)) return false;
    at_ += token.size();
    return true;
  }

  std::string text_;
  std::size_t at_ = 0;
  std::size_t depth_ = 0;
  std::vector<HereDocument> pending_;
};

std::string single_quoted(std::string_view text) { return replace_all(text, "'", R"('\'')"); }

std::string whole_word(const std::string& text) {
  const bool means_more = is_reserved(text) || is_assignment(text);
  return means_more ? "'" + single_quoted(text) + "'" : shell_word(text);
}

}  // namespace

std::vector<Refusal> place_in_shell(Template& script) {
  const Scanner scanner(script);
  for (std::size_t at = 0; at < script.placeholders.size(); ++at) {
    script.placeholders[at].quoting = scanner.quotings.at(at);
  }
  for (const std::size_t at : scanner.after_variable) script.literals[at] += R"("")";
  std::vector<Refusal> refusals;
  refusals.reserve(scanner.hazards.size());
  for (const auto& [at, hazard] : scanner.hazards) {
    refusals.push_back(
        {at, Error("{} cannot be kept as plain text here", script.placeholders[at].source)
                 .hint(fmt::format("it stands {}", hazard.place))
                 .fix(std::string(hazard.fix))});
  }
  return refusals;
}

std::string quote_for_shell(const Value& value, Quoting quoting) {
  Strings texts = to_texts(value);
  if (quoting == Quoting::comment) return {};
  if (quoting == Quoting::word) std::ranges::transform(texts, texts.begin(), whole_word);
  std::string text = join(texts, " ");
  if (quoting == Quoting::single) return single_quoted(text);
  if (quoting == Quoting::double_) {
    for (const std::string special : {"\\", "\"", "$", "`"})
      text = replace_all(text, special, "\\" + special);
  } else if (quoting == Quoting::attached) {
    if (value.is_list()) {
      throw Error("a list is one word per item, so it cannot touch other text")
          .fix("put spaces around it, or make one text of it with | join(',')");
    }
    return "'" + single_quoted(text) + "'";
  }
  return text;
}

Strings programs_named_in(const Template& script) { return Scanner(script).programs; }

}  // namespace felloe::pipeline
