#include "wheel/name.hpp"

#include <initializer_list>

#include "base/error.hpp"

namespace felloe::wheel {
namespace {

constexpr std::string_view extension = ".whl";
constexpr std::string_view separators = "-_.";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_alphanumeric(char c) { return is_word_char(c) && c != '_'; }
bool is_separator(char c) { return separators.find(c) != std::string_view::npos; }

/// Takes the parts of a version off the front of its text. A part that is not there takes nothing.
class VersionScanner {
 public:
  explicit VersionScanner(std::string_view text) : rest_(text) {}

  bool at_end() const { return rest_.empty(); }

  bool take(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  /// Without leading zeros; empty if there is no `prefix` and number.
  std::string number(std::string_view prefix = {}) {
    if (!rest_.starts_with(prefix)) return {};
    const std::string_view after = rest_.substr(prefix.size());
    const std::string_view digits = after.substr(0, after.find_first_not_of("0123456789"));
    if (digits.empty()) return {};
    rest_ = after.substr(digits.size());
    return std::string(digits.substr(std::min(digits.find_first_not_of('0'), digits.size() - 1)));
  }

  /// Such as "-RC.1", in any of `spellings`, which becomes `normal` and the number.
  std::string labelled(std::initializer_list<std::string_view> spellings, std::string_view normal) {
    const std::string_view start = rest_;
    skip_separator();
    if (std::ranges::none_of(spellings, [&](std::string_view word) { return take(word); })) {
      rest_ = start;
      return {};
    }
    skip_separator();
    const std::string count = number();
    return fmt::format("{}{}", normal, count.empty() ? "0" : count);
  }

 private:
  void skip_separator() {
    if (!rest_.empty() && is_separator(rest_.front())) rest_.remove_prefix(1);
  }

  std::string_view rest_;
};

std::optional<std::string> normal_public_version(std::string_view text) {
  VersionScanner in(text);
  in.take("v");
  std::string epoch;
  std::string out = in.number();
  if (!out.empty() && in.take("!")) {
    if (out != "0") epoch = out + "!";
    out = in.number();
  }
  if (out.empty()) return std::nullopt;
  for (std::string part; !(part = in.number(".")).empty();) out += "." + part;

  std::string pre = in.labelled({"alpha", "a"}, "a");
  if (pre.empty()) pre = in.labelled({"beta", "b"}, "b");
  if (pre.empty()) pre = in.labelled({"preview", "pre", "rc", "c"}, "rc");
  std::string post = in.number("-");
  post = post.empty() ? in.labelled({"post", "rev", "r"}, ".post") : ".post" + post;
  const std::string dev = in.labelled({"dev"}, ".dev");
  return in.at_end() ? std::optional(epoch + out + pre + post + dev) : std::nullopt;
}

std::optional<std::string> normal_local_version(std::string text) {
  std::ranges::replace_if(text, is_separator, '.');
  Strings parts = split(text, '.');
  if (parts.empty() || join(parts, ".") != text) return std::nullopt;
  for (std::string& part : parts) {
    if (!std::ranges::all_of(part, is_alphanumeric)) return std::nullopt;
    if (std::ranges::all_of(part, is_digit)) part = VersionScanner(part).number();
  }
  return join(parts, ".");
}

}  // namespace

std::string Name::file_name() const {
  return fmt::format("{}{}{}-{}-{}-{}{}", stem(), build.empty() ? "" : "-", build,
                     join(pythons, "."), join(abis, "."), join(platforms, "."), extension);
}

Name Name::normalized() const {
  Name normal = *this;
  normal.distribution = normal_project_name(distribution);
  normal.version = normal_version(version).value_or(version);
  return normal;
}

Strings Name::tags() const {
  Strings all;
  for (const std::string& python : pythons) {
    for (const std::string& abi : abis) {
      for (const std::string& platform : platforms) {
        all.push_back(join({python, abi, platform}, "-"));
      }
    }
  }
  return all;
}

bool Name::is_release(std::string_view project, std::string_view release) const {
  return normal_project_name(project) == normal_project_name(distribution) &&
         comparable_version(release) == comparable_version(version);
}

bool Name::is_release_folder(std::string_view folder) const {
  folder = folder.substr(0, folder.rfind('.'));
  const std::size_t dash = folder.rfind('-');
  return is_release(folder.substr(0, dash), folder.substr(dash + 1));
}

Name parse_name(std::string_view file_name) {
  Strings parts;
  if (file_name.ends_with(extension)) {
    parts = split(file_name.substr(0, file_name.size() - extension.size()), '-');
  }
  if (parts.size() == 5) parts.insert(parts.begin() + 2, "");
  if (parts.size() == 6 && (parts[2].empty() || is_digit(parts[2].front()))) {
    Name name{parts[0],
              parts[1],
              parts[2],
              split(parts[3], '.'),
              split(parts[4], '.'),
              split(parts[5], '.')};
    if (name.file_name() == file_name && !name.tags().empty()) return name;
  }
  throw Error("'{}' is not the name of a wheel", file_name)
      .rule("file-name")
      .fix("name it NAME-VERSION[-BUILD]-PYTHON-ABI-PLATFORM.whl");
}

bool is_project_name(std::string_view text) {
  return !text.empty() && is_alphanumeric(text.front()) && is_alphanumeric(text.back()) &&
         std::ranges::all_of(text, [](char c) { return is_alphanumeric(c) || is_separator(c); });
}

std::string normal_project_name(std::string_view name) {
  std::string text = lower_case(name);
  std::ranges::replace_if(text, is_separator, '_');
  return join(split(text, '_'), "_");
}

std::optional<std::string> normal_version(std::string_view version) {
  const std::string text = lower_case(trim(version));
  const auto parts = split_once(text, '+');
  if (!parts) return normal_public_version(text);
  const auto release = normal_public_version(parts->first);
  const auto local = normal_local_version(std::string(parts->second));
  return release && local ? std::optional(*release + "+" + *local) : std::nullopt;
}

std::string comparable_version(std::string_view version) {
  std::string text = normal_version(version).value_or("");
  std::size_t end = std::min(text.find_first_not_of("0123456789.!"), text.size());
  if (end > 0 && text[end - 1] == '.') --end;
  for (; text.substr(0, end).ends_with(".0"); end -= 2) text.erase(end - 2, 2);
  return text;
}

bool is_tagged_pure(const std::string& path) { return path.ends_with("-any.whl"); }

}  // namespace felloe::wheel
