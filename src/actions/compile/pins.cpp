#include "actions/compile/pins.hpp"

#include "base/json.hpp"
#include "base/url.hpp"
#include "pipeline/document.hpp"
#include "wheel/name.hpp"
#include "wheel/requirement.hpp"

namespace felloe::actions {
namespace {

/// One file, or one commit, that a package can be installed from.
struct Origin {
  std::string url;
  Value hashes;  ///< By algorithm.
  std::string commit;
  std::string subdirectory;
};

bool is_own(const Origin& origin, const std::vector<fs::path>& own_folders) {
  return origin.url.starts_with("file://") &&
         std::ranges::any_of(own_folders, [&](const fs::path& folder) {
           return is_within(http::percent_decode(origin.url.substr(7)), folder.native());
         });
}

void add(Pins& pins, const Value& about, const std::vector<Origin>& origins, bool is_direct,
         const std::vector<fs::path>& own_folders) {
  const std::string name =
      replace_all(wheel::normal_project_name(about["name"].string()), "_", "-");
  const Origin& first = origins.at(0);
  const bool is_a_path = is_direct && first.commit.empty() && first.url.starts_with("file://");
  if (is_a_path || is_own(first, own_folders)) {
    pins.unpinned.push_back(name);
    return;
  }
  Value package = Value::table({{"name", name}});
  if (!about["version"].is_null()) package.set("version", about["version"]);
  if (is_direct) package.set("url", http::without_credentials(first.url));
  if (!first.commit.empty()) package.set("commit", first.commit);
  if (!first.subdirectory.empty()) package.set("subdirectory", first.subdirectory);
  Strings hashes;
  for (const Origin& origin : origins) {
    for (const char* algorithm : {"sha256", "sha384", "sha512"}) {
      if (origin.hashes[algorithm].is_null()) continue;
      add_once(hashes, fmt::format("{}:{}", algorithm, origin.hashes[algorithm].string()));
      break;
    }
  }
  if (hashes.empty() && first.commit.empty()) {
    throw Error("{} cannot be locked, since its index gives no SHA-256 for it", name)
        .fix("have the index's links end in #sha256=…, or require the file by its URL");
  }
  std::ranges::sort(hashes);
  if (!hashes.empty()) package.set("hashes", hashes);
  pins.packages.push_back(std::move(package));
}

void sort(Pins& pins) {
  std::ranges::sort(pins.packages, {}, [](const Value& one) { return one["name"].string(); });
  std::ranges::sort(pins.unpinned);
}

}  // namespace

const Value& Pins::operator[](std::string_view project) const {
  static const Value none;
  const auto found =
      std::ranges::find_if(packages, [&](const Value& one) { return one["name"] == project; });
  return found == packages.end() ? none : *found;
}

void Pins::keep(const Pins& earlier) {
  for (const Value& package : earlier.packages) {
    if ((*this)[package["name"].string()].is_null()) packages.push_back(package);
  }
  for (const std::string& name : earlier.unpinned) add_once(unpinned, name);
  sort(*this);
}

Pins read_pylock(const fs::path& file, const std::vector<fs::path>& own_folders) {
  const auto origin_of = [&](const Value& source) {
    const fs::path path = absolute_in(file.parent_path(), source["path"].string_or(""));
    const std::string url =
        source["url"].string_or("file://" + http::percent_encode(path.native(), "/"));
    const std::string commit = source["commit-id"].string_or("");
    return Origin{commit.empty() ? url : source["type"].string() + "+" + url, source["hashes"],
                  commit, source["subdirectory"].string_or("")};
  };
  const Value document = pipeline::parse_document(file, read_file(file)).literal();
  Pins pins;
  for (const Value& package : document["packages"].items()) {
    auto origins = collect<std::vector<Origin>>(package["wheels"].items(), origin_of);
    for (const char* kind : {"sdist", "archive", "vcs", "directory"}) {
      if (origins.empty() && !package[kind].is_null()) origins.push_back(origin_of(package[kind]));
    }
    add(pins, package, origins, package["wheels"].is_null() && package["sdist"].is_null(),
        own_folders);
  }
  sort(pins);
  return pins;
}

Pins read_pip_report(const fs::path& file, const std::vector<fs::path>& own_folders) {
  const Value report = parse_json(read_file(file));
  Pins pins;
  for (const Value& item : report["install"].items()) {
    const Value& source = item["download_info"];
    Origin origin{source["url"].string(), source["archive_info"]["hashes"],
                  source["vcs_info"]["commit_id"].string_or(""),
                  source["subdirectory"].string_or("")};
    if (!origin.commit.empty()) origin.url.insert(0, source["vcs_info"]["vcs"].string() + "+");
    const std::string old_form = source["archive_info"]["hash"].string_or("");
    if (const auto hash = split_once(old_form, '=')) origin.hashes.set(hash->first, hash->second);
    add(pins, item["metadata"], {origin}, item["is_direct"] == true, own_folders);
  }
  sort(pins);
  return pins;
}

std::string pylock_of(const Value::List& packages) {
  std::string text = "lock-version = \"1.0\"\ncreated-by = \"felloe\"\n";
  for (const Value& package : packages) {
    if (!package["url"].is_null()) continue;
    text += fmt::format("[[packages]]\nname = {}\nversion = {}\n", to_json(package["name"]),
                        to_json(package["version"]));
  }
  return text;
}

std::string exact_requirement(const Value& package, const Strings& requested) {
  const std::string& name = package["name"].string();
  if (package["url"].is_null()) return name + "==" + package["version"].string();
  std::string url = package["url"].string();
  for (const wheel::Requirement& given : wheel::parse_requirements(requested)) {
    auto locked = http::parse_url(url);
    const auto whole = http::parse_url(given.url);
    if (!given.is_for(name) || !locked || !whole || locked->host != whole->host) continue;
    locked->user = whole->user;
    locked->query = whole->query;
    url = locked->text();
  }
  if (!package["commit"].is_null()) url += "@" + package["commit"].string();
  if (!package["subdirectory"].is_null()) {
    url += "#subdirectory=" + package["subdirectory"].string();
  }
  return name + " @ " + url;
}

}  // namespace felloe::actions
