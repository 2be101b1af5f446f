#include "engine/provenance.hpp"

#include "base/json.hpp"
#include "base/secrets/known.hpp"
#include "base/url.hpp"
#include "base/version.hpp"
#include "worker/lineage.hpp"

namespace felloe::engine {
namespace {

Value digest(std::string_view kind, const Value& value) {
  return Value::table({{std::string(kind), value}});
}

Value image_descriptor(const std::string& name, const Value& image) {
  const std::string& id = image["id"].string();
  return Value::table(
      {{"name", name},
       {"uri", image["name"]},
       {"digest", digest("sha256", id.substr(id.find(':') + 1))},
       {"annotations", Value::table({{"kind", "image"}, {"repo_digests", image["digests"]}})}});
}

/// A checkout or a download.
Value source_descriptor(const std::string& name, const Value& facts) {
  const bool is_git = !facts["commit"].is_null();
  Value notes = Value::table({{"kind", is_git ? "git" : "download"}});
  for (const Member& fact : facts.members()) {
    if (!is_one_of(fact.name, {"url", "commit", "sha256"})) notes.set(fact.name, fact.value);
  }
  Value described = Value::table({{"name", name},
                                  {"digest", is_git ? digest("gitCommit", facts["commit"])
                                                    : digest("sha256", facts["sha256"])},
                                  {"annotations", notes}});
  if (!facts["url"].is_null()) described.set("uri", facts["url"]);
  return described;
}

void add_dependencies(Value::List& all, const std::string& job, const Value& facts) {
  if (!facts["commit"].is_null() || !facts["sha256"].is_null()) {
    all.push_back(source_descriptor(job, facts));
  }
  if (!facts["container"].is_null()) all.push_back(image_descriptor(job, facts["container"]));
  for (const Value& base : facts["bases"].items()) all.push_back(image_descriptor(job, base));
}

Value package_descriptor(const Value& package, Value notes) {
  Value described = Value::table({{"name", package["name"]}});
  const Strings hashes = package["hashes"].strings();
  described.set("uri", package["url"].string_or(
                           fmt::format("pkg:pypi/{}@{}", package["name"].string(),
                                       http::percent_encode(package["version"].string_or("")))));
  if (!package["sha256"].is_null()) described.set("digest", digest("sha256", package["sha256"]));
  if (!package["commit"].is_null()) described.set("digest", digest("gitCommit", package["commit"]));
  if (const auto hash = hashes.size() == 1 ? split_once(hashes[0], ':') : std::nullopt) {
    described.set("digest", digest(hash->first, hash->second));
  }
  if (hashes.size() > 1) notes.set("one_of", hashes);
  notes.set("version", package["version"]);
  described.set("annotations", std::move(notes));
  return described;
}

void add_pins(Value::List& all, const Value& pins) {
  for (const auto& [name, packages] : pins["toolkits"].members()) {
    for (const Value& package : packages.items()) {
      all.push_back(
          package_descriptor(package, Value::table({{"kind", "toolkit"}, {"set", name}})));
    }
  }
  for (const Value& package : pins["packages"].items()) {
    all.push_back(package_descriptor(package, Value::table({{"kind", "requirement"}})));
  }
}

}  // namespace

fs::path Provenance::record_path(const fs::path& export_folder, const pipeline::Job& job,
                                 std::string_view mark) {
  return export_folder / ".provenance" /
         worker::job_slug(job.id).append(mark).append(provenance_suffix);
}

void Provenance::make_way(const pipeline::Job& job, const std::string& variant,
                          const fs::path& export_folder) {
  const auto kept_as = [&](const std::string& of) {
    return record_path(export_folder, job, fmt::format(".{:0<8.8}", of));
  };
  const fs::path present = record_path(export_folder, job);
  if (is_file(present)) fs::rename(present, kept_as(variant));
  remove_tree(kept_as(job.variant));
}

void Provenance::write(const pipeline::Job& job, const worker::Result& result,
                       const std::map<std::string, Digest>& files, const fs::path& export_folder,
                       const worker::Exclusions& exclusions) {
  Value::List subjects;
  for (const auto& [name, content] : files) {
    if (fs::is_symlink(export_folder / name)) continue;
    subjects.push_back(Value::table({{"name", name}, {"digest", digest("sha256", content)}}));
  }
  if (!checkout_) checkout_ = worker::checkout_facts(plan_.project, exclusions);
  Value::List dependencies;
  add_dependencies(dependencies, "the project", *checkout_);
  const Value lineage = worker::lineage(plan_.project, job);
  for (const auto& [id, facts] : lineage.members()) add_dependencies(dependencies, id, facts);
  add_dependencies(dependencies, job.id, result.facts);
  // Without a lock, the job has told which toolkit packages it had.
  Value pins = job.pins;
  for (const auto& [name, used] : result.facts["toolkits"].members()) {
    Value sets = pins["toolkits"];
    if (sets[name].is_null() && used["packages"].is_list()) sets.set(name, used["packages"]);
    pins.set("toolkits", std::move(sets));
  }
  add_pins(dependencies, pins);

  const Value definition =
      Value::table({{"buildType", "urn:felloe:job:1"},
                    {"externalParameters", Value::table({{"pipeline", plan_.file_name},
                                                         {"job", job.id},
                                                         {"axes", job.axes},
                                                         {"params", job.params}})},
                    {"internalParameters", Value::table({{"key", result.key}})},
                    {"resolvedDependencies", dependencies}});
  const Value builder =
      Value::table({{"id", "urn:felloe"}, {"version", Value::table({{"felloe", version()}})}});
  const Value statement = Value::table(
      {{"_type", "https://in-toto.io/Statement/v1"},
       {"subject", subjects},
       {"predicateType", "https://slsa.dev/provenance/v1"},
       {"predicate",
        Value::table({{"buildDefinition", masked("", map_strings(definition, without_logins))},
                      {"runDetails", Value::table({{"builder", builder}})}})}});
  const fs::path path = record_path(export_folder, job);
  const std::string text = to_pretty_json(statement);
  if (read_file_if_exists(path) == text) return;
  make_folders(path.parent_path());
  write_file_atomically(path, text);
}

}  // namespace felloe::engine
