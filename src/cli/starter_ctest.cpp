// Finding a CMake project's tests, and the options that they are behind, without running CMake.
#include <map>
#include <set>

#include "actions/regex.hpp"
#include "cli/starter.hpp"

namespace felloe::cli {
namespace {

using actions::Regex;

struct Call {
  std::string command;  ///< In lower case.
  Strings arguments;    ///< Without quotes and parentheses.
};

std::vector<Call> calls_in(const fs::path& file) {
  static const std::string quoted = R"re("(?:[^"\\]++|\\(?s:.))*+")re";
  static const Regex comment("(" + quoted + R"re()|#\[(=*)\[(?s:.*?)\]\2\]|#.*)re");
  static const Regex call(R"re(^[ \t]*(\w+)[ \t]*(\((?:)re" + quoted +
                          R"re(|[^"()]++|(?2))*+\)))re");
  std::string text = read_text(file);
  text = comment.replace(text, "${1}").value_or(text);
  return collect<std::vector<Call>>(call.find_all(text), [](const Regex::Match& match) {
    std::string inside(match.groups[1]);
    std::ranges::replace_if(inside, [](char c) { return c == '(' || c == ')' || c == '"'; }, ' ');
    return Call{lower_case(match.groups[0]), words(inside)};
  });
}

bool is_true(const std::string& word) {
  return is_one_of(upper_case(word), {"ON", "TRUE", "YES", "1"});
}

class Search {
 public:
  explicit Search(const fs::path& top) : top_(top) { read(top / "CMakeLists.txt", top, {}); }

  std::optional<CtestSetup> result() const {
    if (!enabled_ || !test_switches_) return std::nullopt;
    CtestSetup setup = *enabled_;
    for (const std::string& name : *test_switches_) add_once(setup.switches, name);
    return setup;
  }

 private:
  /// `outer` are the switches that the file itself is behind.
  void read(const fs::path& file, const fs::path& folder, const Strings& outer) {
    if (!is_within(file.native(), top_.native()) || !is_file(file) ||
        !read_.insert(fs::canonical(file)).second) {
      return;
    }
    std::vector<Strings> open{outer};
    for (const Call& call : calls_in(file)) {
      if (open.size() > 1 && is_one_of(call.command, {"elseif", "else", "endif"})) open.pop_back();
      if (is_one_of(call.command, {"if", "elseif", "else"})) {
        Strings all = open.back();
        for (const std::string& name : switches_of(call)) add_once(all, name);
        open.push_back(std::move(all));
      } else {
        take(call, folder, open.back());
      }
    }
  }

  void take(const Call& call, const fs::path& folder, const Strings& switches) {
    const auto& [command, arguments] = call;
    const std::string first = arguments.empty() ? "" : expanded(arguments.front(), folder);
    if (command == "project" && project_.empty()) project_ = first;
    if (command.ends_with("option") && !arguments.empty()) {
      is_on_[first] = is_true(arguments.back());
    } else if (command == "set" && arguments.size() > 3 && arguments[2] == "CACHE" &&
               arguments[3] == "BOOL") {
      is_on_.emplace(first, is_true(arguments[1]));
    }
    const bool includes_ctest = command == "include" && first == "CTest";
    if (includes_ctest) is_on_.emplace("BUILD_TESTING", true);
    if (command == "enable_testing" || includes_ctest) {
      // Under BUILD_TESTING, include(CTest) calls enable_testing().
      Strings all = switches;
      if (includes_ctest && !is_on_["BUILD_TESTING"]) add_once(all, "BUILD_TESTING");
      note_enabling({folder == top_ ? "" : folder.lexically_relative(top_).string(), all});
    } else if (command == "add_subdirectory") {
      read(absolute_in(folder, first) / "CMakeLists.txt", absolute_in(folder, first), switches);
    } else if (command == "include") {
      for (const fs::path& file : {fs::path(first), top_ / "cmake" / (first + ".cmake")}) {
        read(absolute_in(folder, file), folder, switches);
      }
    } else if (contains_any(command, {"add_test", "_discover_tests"}) ||
               (contains(command, "add") && contains(command, "test"))) {
      note_test(switches);
    }
  }

  /// The one nearest to the top covers most, and of those the one behind fewest options.
  void note_enabling(CtestSetup setup) {
    const auto cost = [](const CtestSetup& one) {
      return std::pair(one.folder.size(), one.switches.size());
    };
    if (!enabled_ || cost(setup) < cost(*enabled_)) enabled_ = std::move(setup);
  }

  /// A function that adds tests is defined behind no option, so options for tests come first.
  void note_test(const Strings& switches) {
    const auto cost = [](const Strings& names) {
      const bool are_for_tests = !names.empty() && std::ranges::all_of(names, is_for_tests);
      return std::pair(!are_for_tests, names.size());
    };
    if (!test_switches_ || cost(switches) < cost(*test_switches_)) test_switches_ = switches;
  }

  /// What has to be turned on for a condition to hold, as far as it is made of options.
  Strings switches_of(const Call& call) const {
    Strings names;
    bool is_negated = false;
    for (std::string word : call.command == "else" ? Strings() : call.arguments) {
      word = expanded(word, top_);
      if (word.starts_with("${") && word.ends_with('}')) word = word.substr(2, word.size() - 3);
      const auto option = is_on_.find(word);
      if (!is_negated && option != is_on_.end() && option->second &&
          contains(call.arguments, "OR")) {
        return {};
      }
      const bool is_off = option != is_on_.end() ? !option->second : is_for_tests(word);
      if (is_off && !is_negated && std::ranges::all_of(word, is_word_char)) names.push_back(word);
      is_negated = is_one_of(word, {"NOT", "EXISTS", "TARGET", "STREQUAL", "MATCHES"});
    }
    if (contains(call.arguments, "OR") && names.size() > 1) names.resize(1);
    return names;
  }

  static bool is_for_tests(const std::string& name) {
    static const Regex words("(?i)(^|_)(unit)?test(s|ing)?(_|$)");
    return words.find(name) && !contains_any(name, {"FOUND", "DISABLE", "SKIP", "NO_"});
  }

  std::string expanded(std::string text, const fs::path& folder) const {
    text = replace_all(text, "${PROJECT_NAME}", project_);
    for (const char* name : {"${CMAKE_CURRENT_SOURCE_DIR}", "${CMAKE_CURRENT_LIST_DIR}"}) {
      text = replace_all(text, name, folder.native());
    }
    for (const char* name : {"${CMAKE_SOURCE_DIR}", "${PROJECT_SOURCE_DIR}"}) {
      text = replace_all(text, name, top_.native());
    }
    return text;
  }

  const fs::path top_;
  std::string project_;
  std::set<fs::path> read_;
  std::map<std::string, bool> is_on_;  ///< The options, and whether each is surely on by default.
  std::optional<CtestSetup> enabled_;
  std::optional<Strings> test_switches_;
};

}  // namespace

std::optional<CtestSetup> starter_ctest(const fs::path& folder) {
  return Search(absolute_in(fs::current_path(), folder)).result();
}

}  // namespace felloe::cli
