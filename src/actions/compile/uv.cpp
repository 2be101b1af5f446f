#include "actions/compile/uv.hpp"

#include <unistd.h>

#include <array>

#include "base/json.hpp"
#include "base/process/self.hpp"
#include "base/secrets/known.hpp"
#include "base/url.hpp"

namespace felloe::actions {
namespace {

constexpr std::string_view reader =
#include "pip_config.py.inc"
    ;

/// pip's options, and the variables that tell uv the same.
constexpr auto variables = std::to_array<std::pair<std::string_view, const char*>>({
    {"index-url", "UV_DEFAULT_INDEX"},
    {"extra-index-url", "UV_EXTRA_INDEX_URL"},
    {"trusted-host", "UV_INSECURE_HOST"},
    {"cert", "SSL_CERT_FILE"},
    {"client-cert", "SSL_CLIENT_CERT"},
    {"proxy", "HTTP_PROXY"},
    {"proxy", "HTTPS_PROXY"},
    {"retries", "UV_HTTP_RETRIES"},
    {"constraint", "UV_CONSTRAINT"},
    {"build-constraint", "UV_BUILD_CONSTRAINT"},
});

bool is_on(const Value& option) {
  return is_one_of(lower_case(option.string_or("")), {"1", "on", "t", "true", "y", "yes"});
}

}  // namespace

std::optional<fs::path> find_uv(const Environment& env) {
  if (const auto named = get_env("FELLOE_UV")) return find_program(*named, env);
  for (const fs::path& name : {own_program().parent_path() / "uv", fs::path("uv")}) {
    if (const auto found = find_program(name.native(), env)) return fs::absolute(*found);
  }
  return std::nullopt;
}

fs::path require_uv(const Environment& env) {
  if (auto uv = find_uv(env)) return std::move(*uv);
  throw Error("uv was not found").fix("run `pip install uv`, and have it on PATH");
}

fs::path uv_cache(const store::Store& store) { return store.folder() / "uv"; }

bool has_usable_uv_cache(const Context& context) {
  const auto holds_secret = [](const Value& facts) { return facts["holds_secret"] == true; };
  if (std::ranges::any_of(context.upstream_facts, holds_secret)) return false;
  const fs::path folder = get_env("UV_CACHE_DIR", context.env).value_or(uv_cache(*context.store));
  std::error_code ignored;
  fs::create_directories(folder, ignored);
  return ::access(folder.c_str(), W_OK) == 0;
}

Value pip_options(Context& context, const fs::path& python) {
  const auto answer = context.ask({{python, "-I", "-c", std::string(reader)}, {}, context.env});
  if (answer && !trim(*answer).empty()) {
    const Value options = parse_json(lines(trim(*answer)).back());
    note_secrets("", options);
    return options;
  }
  throw Error("pip's configuration cannot be read").fix("see `python3 -m pip config debug`");
}

void configure_like_pip(Command& uv, const Value& options) {
  Environment& env = uv.env;
  for (const char* bundle : {"CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}) {
    if (const auto path = get_env(bundle, env)) env["SSL_CERT_FILE"] = *path;
  }
  for (const auto& [option, variable] : variables) {
    if (!options[option].is_null()) env[variable] = join(words(options[option].string()), " ");
  }
  // pip takes the best version from all its indexes, and trusts the system's authorities.
  env.emplace("UV_INDEX_STRATEGY", "unsafe-best-match");
  env.emplace("UV_SYSTEM_CERTS", "1");
  const std::string timeout =
      options["timeout"].string_or(options["default-timeout"].string_or(""));
  if (const auto seconds = parse_int(timeout.substr(0, timeout.find('.')))) {
    env["UV_HTTP_TIMEOUT"] = std::to_string(std::max<std::int64_t>(*seconds, 1));
  }
  if (options["keyring-provider"] == "subprocess") env["UV_KEYRING_PROVIDER"] = "subprocess";
  Strings links = words(options["find-links"].string_or(""));
  // pip passes over a folder that is not there.
  std::erase_if(links, [&](const std::string& link) {
    const std::string path = link.starts_with("file://") ? link.substr(7) : link;
    return !contains(path, "://") && !file_status(absolute_in(uv.cwd, path));
  });
  for (std::string& link : links) {
    if (!contains(link, "://")) {
      link = "file://" + http::percent_encode(absolute_in(uv.cwd, link).native(), "/");
    }
    link = replace_all(link, ",", "%2C");
  }
  if (!links.empty()) env["UV_FIND_LINKS"] = join(links, ",");
  for (const std::string name : {"no-index", "no-deps", "pre", "require-hashes"}) {
    if (is_on(options[name])) uv.argv.push_back("--" + name);
  }
  for (const std::string name : {"no-binary", "only-binary"}) {
    for (const std::string& project : words(replace_all(options[name].string_or(""), ",", " "))) {
      append(uv.argv, {"--" + name, project});
    }
  }
}

}  // namespace felloe::actions
