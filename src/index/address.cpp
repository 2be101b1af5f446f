#include "index/address.hpp"

#include "base/error.hpp"
#include "wheel/name.hpp"

namespace felloe::index {
namespace {

constexpr std::size_t longest_name = 100;

bool has_only(std::string_view text, std::string_view allowed) {
  return text.find_first_not_of(allowed) == std::string_view::npos;
}

void check_name(std::string_view kind, std::string_view name) {
  if (wheel::is_project_name(name) && name.size() <= longest_name && name != "index.html") return;
  throw Error("'{}' cannot be the name of a {}", name, kind)
      .fix(fmt::format("use up to {} letters and digits, with '-', '_' or '.' between them",
                       longest_name))
      .usage();
}

/// What setuptools-scm, versioneer and hand-written scripts put into a label.
bool names_commit(std::string_view word) {
  constexpr std::size_t shortest_hash = 7;
  if (is_one_of(word, {"dirty", "git"})) return true;
  if (word.starts_with('g')) word.remove_prefix(word.starts_with("git") ? 3 : 1);
  return word.size() >= shortest_hash && has_only(word, "0123456789abcdef");
}

/// CUDA 12.8 is spelled "128".
std::string dotted(std::string number) {
  if (number.size() == 3 && !contains(number, ".")) number.insert(2, ".");
  return number;
}

/// The version after a word of the backend, as in "cu128", "cu12torch2.8" or "cu.12.8". It is empty
/// for the bare word, and nothing if there is no such word.
std::optional<std::string> version_after(const std::string& backend, std::string_view word) {
  const auto is_letter = [&](std::size_t at) {
    return at < backend.size() && backend[at] >= 'a' && backend[at] <= 'z';
  };
  for (auto at = backend.find(word); at != std::string::npos; at = backend.find(word, at + 1)) {
    if ((at > 0 && is_letter(at - 1)) || is_letter(at + word.size())) continue;
    return join(split(number_after(backend.substr(at), word), '.'), ".");
  }
  return std::nullopt;
}

}  // namespace

Address Address::parse(std::string_view folder) {
  Strings names = split(folder, '/');
  names.resize(2);
  check_channel(names[0]);
  check_backend(names[1]);
  return {names[0], names[1]};
}

void check_channel(std::string_view name) {
  check_name("channel", name);
  if (!is_one_of(lower_case(name), {"files", "records"})) return;
  throw Error("'{}' is a folder of the index's own, so it cannot be a channel", name)
      .fix("choose another name, such as nightly")
      .usage();
}

void check_backend(std::string_view name) { check_name("backend", name); }

VersionParts split_version(std::string_view version) {
  const auto [release, label] = split_once(version, '+').value_or(std::pair(version, ""));
  Strings commit;
  Strings backend;
  bool follows_backend = false;
  for (const std::string& word : split(label, '.')) {
    // A short number continues the word before it: rocm7.2
    follows_backend = !names_commit(word) && (follows_backend || !has_only(word, "0123456789"));
    (follows_backend ? backend : commit).push_back(word);
  }
  return {std::string(release), join(commit, "."),
          backend.empty() ? std::string(any_backend) : join(backend, ".")};
}

std::string backend_title(const std::string& backend) {
  if (backend == any_backend) return "Any machine";
  Strings parts;
  const auto add = [&](std::string_view title, const std::string& version) {
    parts.emplace_back(trim(fmt::format("{} {}", title, version)));
  };
  for (const char* word : {"cuda", "cu"}) {
    if (const auto version = version_after(backend, word)) add("CUDA", dotted(*version));
  }
  for (const auto& [word, title] :
       {std::pair{"rocm", "ROCm"}, {"xpu", "Intel XPU"}, {"cpu", "CPU"}, {"torch", "torch"}}) {
    if (const auto version = version_after(backend, word)) add(title, *version);
  }
  if (auto version = version_after(backend, "pt"); version && version->size() > 1) {
    add("torch", contains(*version, ".") ? *version : version->insert(1, "."));
  }
  return parts.empty() ? backend : join(parts, ", ");
}

std::string project_key(std::string_view name) {
  return replace_all(wheel::normal_project_name(name), "_", "-");
}

}  // namespace felloe::index
