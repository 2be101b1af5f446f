#include "pipeline/lock_file.hpp"

#include <cctype>

#include "base/json.hpp"
#include "base/secrets/known.hpp"
#include "pipeline/template/holes.hpp"

namespace felloe::pipeline {
namespace {

constexpr int format = 1;

/// JSON's scalars are TOML's too, and all keys here are bare words.
std::string inline_toml(const Value& value) {
  const auto pair = [](const Member& member) {
    return member.name + " = " + inline_toml(member.value);
  };
  if (value.is_list()) return "[" + join(collect(value.items(), inline_toml), ", ") + "]";
  if (!value.is_table()) return to_json(value);
  return value.members().empty() ? "{}" : "{ " + join(collect(value.members(), pair), ", ") + " }";
}

std::string section(std::string_view name, const Value& entry) {
  std::string text = fmt::format("\n[[{}]]\n", name);
  for (const auto& [key, value] : entry.members()) {
    if (key != "packages" || value.items().empty()) {
      text += fmt::format("{} = {}\n", key, inline_toml(value));
      continue;
    }
    text += "packages = [\n";
    for (const Value& package : value.items()) text += fmt::format("  {},\n", inline_toml(package));
    text += "]\n";
  }
  return text;
}

Error damaged(const Node& node, std::string_view fault) {
  return Error("the lock file is damaged: {}", fault)
      .at(node.span.location())
      .fix(lock_again)
      .usage();
}

bool is_word(const Value& value) {
  const auto is_visible = [](unsigned char c) { return std::isgraph(c) != 0; };
  return value.is_string() && !value.string().empty() && !value.string().starts_with('-') &&
         std::ranges::all_of(value.string(), is_visible);
}

bool is_list_of(const Value& value, bool (*is_item)(const Value&)) {
  return value.is_list() && std::ranges::all_of(value.items(), is_item);
}

void check_packages(const Node& entry) {
  for (const Node& node : entry.children_of("packages")) {
    const Value package = node.literal();
    const bool is_placed = is_word(package["url"].is_null() ? package["version"] : package["url"]);
    if (!is_word(package["name"]) || !is_placed) {
      throw damaged(node, "this package has no name or no version");
    }
    const bool has_hashes =
        is_list_of(package["hashes"], is_word) && !package["hashes"].items().empty();
    if (!has_hashes && !is_word(package["sha256"]) && !is_word(package["commit"])) {
      throw damaged(node, "this package has no hash");
    }
  }
}

bool has_its_type(std::string_view key, const Value& value) {
  if (key == "asked") return value.is_table();
  if (key == "packages") return value.is_list();
  if (!is_one_of(key, {"toolkits", "requires", "unpinned"})) return value.is_string();
  return is_list_of(value, [](const Value& item) { return item.is_string(); });
}

Value read_entry(const Node& node, std::string_view identity) {
  Value entry = node.literal();
  if (!entry[identity].is_string()) {
    throw damaged(node, fmt::format("this entry has no `{}`", identity));
  }
  for (const Node& member : node.children) {
    const Value& value = entry[member.name];
    if (!has_its_type(member.name, value)) {
      throw damaged(member, fmt::format("`{}` is {}", member.name, value.type_name()));
    }
  }
  check_packages(node);
  return entry;
}

/// What differs between two results of `requests_of`, in words.
Strings differences(const Value& locked, const Value& now, const std::string& prefix = {}) {
  Strings names = collect(now.members(), &Member::name);
  for (const Member& member : locked.members()) add_once(names, member.name);
  const auto shown = [](const Value& value) {
    return value.is_null() ? "unset" : inline_toml(value);
  };
  const auto nests = [](const Value& value) { return value.is_table() || value.is_null(); };
  Strings found;
  for (const std::string& name : names) {
    if (nests(locked[name]) && nests(now[name])) {
      append(found, differences(locked[name], now[name], prefix + name + "."));
    } else if (locked[name] != now[name]) {
      found.push_back(fmt::format("{}{} is {}, but was {} when it was locked", prefix, name,
                                  shown(now[name]), shown(locked[name])));
    }
  }
  return found;
}

}  // namespace

Value Lock::pins_of(const Value& entry) const {
  Value pins = entry;
  Value sets = Value::table();
  for (const std::string& name : entry["toolkits"].strings()) sets.set(name, toolkits.at(name));
  pins.set("toolkits", std::move(sets));
  return pins;
}

std::string Lock::text() const {
  std::string text = fmt::format("# Written by `felloe lock`. Commit it.\nformat = {}\n", format);
  for (const auto& [name, packages] : toolkits) {
    text += section("toolkit", Value::table({{"name", name}, {"packages", packages}}));
  }
  for (const auto& [id, entry] : jobs) text += section("job", entry);
  return text;
}

fs::path lock_path(const Plan& plan) {
  const fs::path file = plan.project / plan.file_name;
  return file.extension() == ".toml" ? fs::path(file).replace_extension(".lock")
                                     : fs::path(file.native() + ".lock");
}

std::optional<Lock> read_lock(const fs::path& path) {
  const auto text = read_file_if_exists(path);
  if (!text) return std::nullopt;
  Node file;
  try {
    file = parse_document(shown_path(path), *text);
  } catch (Error& error) {
    throw std::move(error).fix(lock_again);
  }
  const Node* version = file.find("format");
  if (version == nullptr || !version->scalar.is_integer()) throw damaged(file, "it has no format");
  if (version->scalar.integer() > format) {
    throw Error("{} was written by a newer felloe", shown_path(path))
        .fix("upgrade felloe, or run `felloe lock`")
        .usage();
  }
  Lock lock;
  for (const Node& node : file.children_of("toolkit")) {
    const Value entry = read_entry(node, "name");
    lock.toolkits[entry["name"].string()] = entry["packages"].items();
  }
  for (const Node& node : file.children_of("job")) {
    const Value entry = read_entry(node, "id");
    for (const std::string& name : entry["toolkits"].strings()) {
      if (!lock.toolkits.contains(name)) throw damaged(node, "it lacks the toolkit " + name);
    }
    if (!lock.jobs.emplace(entry["id"].string(), entry).second) {
      throw damaged(node, "it has this job twice");
    }
  }
  return lock;
}

Value environment_of(const Job& job, const Schema& schema) {
  const ActionType* type = schema.action(job.action);
  return type != nullptr ? type->environment(job) : Value();
}

Value requests_of(const Job& job, const Schema& schema, const fs::path& project) {
  Value asked;
  if (!job.keys["toolkit"].is_null()) asked.set("toolkit", job.keys["toolkit"]);
  if (const Value keys = environment_of(job, schema); !keys.is_null()) {
    asked.set(job.action, with_holes_shown(keys));
  }
  return masked("", map_strings(asked, [&](const std::string& text) {
                  return without_logins(replace_all(text, project.native() + "/", "./"));
                }));
}

void apply_lock(Plan& plan, const Lock& lock, const Schema& schema) {
  for (JobIndex index = 0; index < plan.jobs.size(); ++index) {
    Job& job = plan.jobs[index];
    const Value asked = requests_of(job, schema, plan.project);
    if (asked.is_null()) continue;
    const auto entry = lock.jobs.find(job.id);
    Strings faults = entry == lock.jobs.end() ? Strings{"it is not in the lock"}
                                              : differences(entry->second["asked"], asked);
    if (faults.empty() && !asked[job.action].is_null() && entry->second["packages"].is_null()) {
      faults.emplace_back("its packages are not in the lock");
    }
    if (faults.empty()) {
      job.pins = lock.pins_of(entry->second);
      continue;
    }
    plan.unplanned.emplace(index,
                           Diagnostic{.message = fmt::format("{} no longer fits {}",
                                                             shown_path(lock_path(plan)), job.id),
                                      .notes = std::move(faults),
                                      .fix = lock_again});
  }
}

}  // namespace felloe::pipeline
