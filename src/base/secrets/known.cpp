#include "base/secrets/known.hpp"

#include <mutex>

#include "base/hash.hpp"
#include "base/json.hpp"
#include "base/url.hpp"

namespace felloe {
namespace {

using enum SecretSet::Purpose;

constexpr std::string_view marker_start = "<withheld ";

struct Registry {
  std::mutex mutex;
  std::shared_ptr<const SecretSet> secrets = std::make_shared<SecretSet>();
};

Registry& registry() {
  static Registry one;
  return one;
}

void note_all(const std::vector<Secret>& found) {
  if (found.empty()) return;
  const std::scoped_lock lock(registry().mutex);
  const auto is_known = [](const Secret& one) { return contains(registry().secrets->all(), one); };
  if (std::ranges::all_of(found, is_known)) return;
  // Those who are masking go on with the set that they have.
  auto more = std::make_shared<SecretSet>(*registry().secrets);
  for (const Secret& secret : found) more->add(secret);
  registry().secrets = std::move(more);
}

void find_in(std::vector<Secret>& found, const std::string& name, const Value& value) {
  if (value.is_table()) {
    for (const Member& member : value.members()) find_in(found, member.name, member.value);
  } else if (value.is_list()) {
    for (const Value& item : value.items()) find_in(found, "", item);
  } else if (value.is_string()) {
    if (is_credential(name, value.string())) found.push_back(named_secret(name, value.string()));
    append(found, secrets_in_urls(value.string()));
    append(found, secrets_in_options(value.string()));
  }
}

Value replace_in(const std::shared_ptr<const SecretSet>& secrets, const std::string& name,
                 const Value& value, const Masker::Replace& replace) {
  if (value.is_table()) {
    return collect<Value::Table>(value.members(), [&](const Member& member) {
      return Member{member.name, replace_in(secrets, member.name, member.value, replace)};
    });
  }
  if (value.is_list()) {
    return collect<Value::List>(
        value.items(), [&](const Value& item) { return replace_in(secrets, "", item, replace); });
  }
  if (!value.is_string()) return value;
  // A plain secret counts only behind its name, which is here not part of the text.
  if (contains(secrets->all(), Secret{name, value.string(), name + "="})) {
    return replace({name, value.string()});
  }
  return Masker(secrets, mask, replace).finish(value.string());
}

/// Four digits tell the secrets of one origin apart, and are too few to confirm a guess.
std::string marker_of(const Secret& secret) {
  return fmt::format("{}{} {:.4}>", marker_start, secret.origin, sha256(secret.text));
}

}  // namespace

std::shared_ptr<const SecretSet> known_secrets() {
  const std::scoped_lock lock(registry().mutex);
  return registry().secrets;
}

void note_secret(const Secret& secret) { note_all({secret}); }

void note_secrets(const std::string& name, const Value& value) {
  std::vector<Secret> found;
  find_in(found, name, value);
  note_all(found);
}

void note_secrets(const Environment& env) {
  std::vector<Secret> found;
  const Value handed = parse_json(get_env(secrets_variable, env).value_or("[]"));
  for (const Value& secret : handed.items()) {
    const Strings parts = collect(secret.strings(), http::percent_decode);
    found.push_back({parts.at(0), parts.at(1), parts.at(2), parts.at(3)});
  }
  for (const auto& [name, value] : env) {
    if (name != secrets_variable) find_in(found, name, value);
  }
  note_all(found);
}

std::string pack_secrets(const std::vector<Secret>& secrets) {
  // A secret need not be UTF-8.
  const auto encoded = [](const std::string& part) { return http::percent_encode(part); };
  return to_json(collect<Value::List>(secrets, [&](const Secret& secret) {
    return collect(Strings{secret.origin, secret.text, secret.before, secret.after}, encoded);
  }));
}

std::string masked(std::string_view text) { return Masker(known_secrets()).finish(text); }

Value masked(const std::string& name, const Value& value) {
  return replace_in(known_secrets(), name, value, [](const Secret&) { return "***"; });
}

void mask_file(const fs::path& path) {
  if (known_secrets()->all().empty() || !is_file(path)) return;
  Masker masker(known_secrets());
  PendingFile copy(path.parent_path());
  File::open(path).stream([&](std::string_view bytes) { copy.file().write(masker.feed(bytes)); });
  copy.file().write(masker.finish());
  if (!masker.found().empty()) copy.commit(path);
}

Value withhold_secrets(const Value& value, std::vector<Secret>* taken) {
  const auto secrets = known_secrets();
  if (secrets->all().empty()) return value;
  return replace_in(secrets, "", value, [&](const Secret& secret) {
    // As it was spelled here. Behind its marker, a plain one cannot match anything by chance.
    if (taken) add_once(*taken, {secret.origin, secret.text, marker_of(secret)});
    return marker_of(secret);
  });
}

Value restore_secrets(const Value& value) {
  const auto secrets = known_secrets();
  if (secrets->all().empty()) return value;
  return map_strings(value, [&](std::string text) {
    for (const Secret& secret : secrets->all()) {
      if (contains(text, marker_start)) text = replace_all(text, marker_of(secret), secret.text);
    }
    return text;
  });
}

std::optional<std::string> missing_secret(const Value& value) {
  std::optional<std::string> origin;
  map_strings(value, [&](const std::string& text) {
    if (const std::size_t at = text.find(marker_start); at != std::string::npos) {
      const std::string rest = text.substr(at + marker_start.size());
      origin = rest.substr(0, rest.find(' '));
    }
    return std::string();
  });
  return origin;
}

}  // namespace felloe
