#include "worker/reuse.hpp"

#include <algorithm>

#include "base/needle.hpp"

namespace felloe::worker {
namespace {

using store::Tree;
using store::TreeEntry;

/// The key of outputs that hold the checkout's path, and so are right only there.
Digest pinned(const Digest& key, const fs::path& project) {
  return Sha256().field(key).field(project.native()).hex();
}

Strings entry_keys(const JobContext& context, const Digest& key) {
  return {key, pinned(key, context.paths.project)};
}

/// A file written in the same tick of the clock as the result could be written again unnoticed.
bool is_racy(const Tree& tree, const Result& result) {
  return std::ranges::any_of(
      tree, [&](const TreeEntry& entry) { return entry.status.changed_ns >= result.written_ns; });
}

/// Erases what has one of these paths inside a checkout's repositories, or lies under one.
void erase_in_repositories(Tree& tree, const Result& result,
                           std::initializer_list<std::string_view> names) {
  if (result.facts["commit"].is_null()) return;
  std::erase_if(tree, [&](const TreeEntry& entry) {
    const std::string path = "/" + entry.path + "/";
    const std::size_t at = path.find("/.git/");
    if (at == std::string::npos) return false;
    const std::string_view inside =
        std::string_view(path).substr(at + std::string_view("/.git/").size());
    return is_one_of(inside.substr(0, inside.find('/')), names);
  });
}

/// What must stay as the job left it. A mere `git status` in a checkout writes its index anew.
Tree watched(Tree tree, const Result& result) {
  erase_in_repositories(tree, result, {"", "index", "index.lock"});
  return tree;
}

/// What dependents can tell apart. How git packed a commit differs from machine to machine.
Digest visible_content(const Tree& outputs, const Result& result) {
  if (result.facts["commit"].is_null()) return result.content;
  Tree tree = watched(outputs, result);
  erase_in_repositories(tree, result, {"objects", "config"});
  return store::content_digest(tree);
}

enum class Condition { untouched, same_content, changed };

Condition condition_of(const JobFolder& folder, const Result& result, Tree& tree) {
  tree = watched(store::scan_tree(folder.out()), result);
  if (!result.succeeded || (tree.empty() && !is_folder(folder.out()))) return Condition::changed;
  if (store::stat_digest(tree) == result.stamp && !is_racy(tree, result)) {
    return Condition::untouched;
  }
  store::hash_tree(tree, folder.out());
  return store::content_digest(tree) == result.content ? Condition::same_content
                                                       : Condition::changed;
}

std::optional<Result> result_for(const JobContext& context, const Digest& key) {
  auto result = read_result(context.folder);
  const bool matches =
      result && (result->key == key || result->key == pinned(key, context.paths.project));
  if (!matches || !changed_host_files(context.site, result->host_files).empty()) {
    return std::nullopt;
  }
  if (!is_file(context.paths.project.native() + "/" + result->log)) return std::nullopt;
  return result;
}

Value read_values(const JobContext& context) {
  Value values;
  const std::string text = read_file_if_exists(context.folder.values()).value_or("");
  if (context.masked(text) != text) {
    remove_tree(context.folder.values());
    throw Error("the job wrote a secret to $FELLOE_VALUES, where it would be stored")
        .fix("name the secret in the `secrets` of each step that needs it");
  }
  for (const std::string_view line : lines(without_bom(text))) {
    const auto pair = split_once(line, '=');
    if (pair) values.set(trim(pair->first), pair->second);
    if (!pair && !trim(line).empty()) {
      throw Error("$FELLOE_VALUES has the line '{}'", line).fix("write NAME=VALUE lines");
    }
  }
  return values;
}

Value digests_of(const JobContext& context, const Strings& host_files) {
  Value::Table digests;
  const fs::path& project = context.paths.project;
  for (const fs::path path : host_files) {
    if (is_within(path.lexically_normal().native(), state_folder(project).native())) continue;
    digests.push_back(
        {is_within(path.native(), project.native()) ? path.lexically_relative(project) : path,
         context.site.digests.digest(path)});
  }
  return digests;
}

/// What hashing a job's outputs shows about them.
struct Survey {
  Tree tree;
  bool holds_project_path = false;
  bool links_outside = false;
  bool holds_secret = false;
};

Survey survey(const JobContext& context, const Value& values) {
  constexpr std::size_t shortest_secret = 4;  // A shorter one is found in any binary.
  std::vector<Needle> needles{Needle(context.paths.project)};
  for (const std::string& secret : context.secrets()) {
    if (secret.size() >= shortest_secret) needles.emplace_back(secret);
  }
  const auto search = [&](std::string_view bytes) {
    for (Needle& needle : needles) needle.feed(bytes);
  };
  const fs::path& out = context.paths.out;
  if (!is_folder(out)) make_folders(out);
  Survey found{store::scan_tree(out)};
  store::hash_tree(found.tree, out, search);
  for (const Member& value : values.members()) search(value.value.string());
  for (const TreeEntry& entry : found.tree) {
    search(entry.path);
    if (!entry.is_link()) continue;
    search(entry.content);
    found.links_outside |= !is_within(
        absolute_in((out / entry.path).parent_path(), entry.content).native(), out.native());
  }
  found.holds_project_path = needles.front().found();
  found.holds_secret = std::any_of(needles.begin() + 1, needles.end(), std::mem_fn(&Needle::found));
  return found;
}

/// Unchanged outputs leave the dependents cached, unless they are not all that those may read.
Digest digest_for_dependents(const JobContext& context, const Survey& outputs, const Result& result,
                             const Digest& key) {
  const bool acted_elsewhere = outputs.tree.empty() && result.values.is_null();
  if (key.empty() && (acted_elsewhere || outputs.links_outside)) return random_hex(64);
  Sha256 hash;
  hash.field(visible_content(outputs.tree, result));
  for (const Member& value : result.values.members()) {
    hash.field(value.name).field(value.value.string());
  }
  if (outputs.links_outside) hash.field(key);
  // Through a path in these outputs, a dependent may reach those of the jobs before.
  if (outputs.holds_project_path) {
    for (const Upstream& other : context.upstream) hash.field(other.result.digest);
  }
  return hash.hex();
}

Work transfer_work(JobContext& context) {
  return {.warn = [&](const Diagnostic& warning) { context.warn(warning); },
          .progress =
              [&](const Progress& progress) { context.progress(progress.done, progress.total); }};
}

bool fits_here(const JobContext& context, const store::Entry& entry) {
  return changed_host_files(context.site, entry.data["host_files"]).empty();
}

/// False, after a warning, if the local store cannot be written.
bool put(JobContext& context, const Tree& tree, const Result& result) {
  const store::Store& store = context.site.store;
  try {
    store::Entry entry = store::put_tree(store, tree, context.paths.out);
    const fs::path log = context.paths.project / result.log;
    for (const auto& [name, file] : {std::pair("log", log), {"details", details_beside(log)}}) {
      if (file_status(file).value_or(FileStatus()).size == 0) continue;
      store.put_blob(entry.blobs.emplace_back(sha256_file(file)), file);
      entry.data.set(name, entry.blobs.back());
    }
    entry.data.set("facts", result.facts);
    entry.data.set("content", result.content);
    entry.data.set("digest", result.digest);
    entry.data.set("note", result.note);
    entry.data.set("values", result.values);
    entry.data.set("host_files", result.host_files);
    store.put_entry(result.key, entry);
    return true;
  } catch (const Error& error) {
    context.warn(
        {.message = fmt::format("its outputs were not stored in the cache: {}", error.what()),
         .fix = error.first().fix});
    return false;
  }
}

std::optional<Result> keep_standing(JobContext& context, const Digest& key) {
  auto result = result_for(context, key);
  Tree tree;
  const Condition condition =
      result ? condition_of(context.folder, *result, tree) : Condition::changed;
  if (condition == Condition::changed) return std::nullopt;
  // A newer result file spares the next run the hashing.
  if (condition == Condition::same_content) {
    const Digest stamp = store::stat_digest(tree);
    if (std::exchange(result->stamp, stamp) == stamp) {
      touch(context.folder.result());
    } else {
      write_result(context.folder, *result);
    }
  }
  if (!context.site.store.keep_entry(result->key)) {
    tree = store::scan_tree(context.paths.out);
    store::hash_tree(tree, context.paths.out);
    if (store::content_digest(watched(tree, *result)) == result->content) {
      put(context, tree, *result);
    }
  }
  return result;
}

/// Into a folder that has just been reset.
Result restore(JobContext& context, const Digest& entry_key, const store::Entry& entry,
               store::SoundBlobs sound = {}) {
  const store::Store& store = context.site.store;
  const Value& data = entry.data;
  store::restore_tree(store, entry, context.paths.out, sound);
  const fs::path log = context.paths.project / context.log_name();
  write_file_atomically(log, "");
  for (const auto& [name, file] : {std::pair("log", log), {"details", details_beside(log)}}) {
    if (!data[name].is_null()) store::copy_blob(store, sound, data[name].string(), file);
  }
  Result result{.succeeded = true,
                .log = context.log_name(),
                .key = entry_key,
                .content = data["content"].string(),
                .digest = data["digest"].string(),
                .note = data["note"].string(),
                .values = data["values"],
                .host_files = data["host_files"],
                .facts = data["facts"]};
  result.stamp = store::stat_digest(watched(store::scan_tree(context.paths.out), result));
  write_result(context.folder, result);
  return result;
}

std::optional<Result> restore_local(JobContext& context, const Digest& entry_key) {
  const store::Store& store = context.site.store;
  try {
    const auto entry = store.read_entry(entry_key);
    if (!entry || !fits_here(context, *entry)) return std::nullopt;
    store.keep_entry(entry_key);
    reset_folder(context.folder);
    return restore(context, entry_key, *entry);
  } catch (const Error& error) {
    context.warn({.message = fmt::format("its cache entry cannot be used: {}", error.what())});
    return std::nullopt;
  }
}

std::optional<store::Manifest> find_shared(JobContext& context, const Digest& entry_key) {
  const auto is_usable = [&](const store::Entry& entry) { return fits_here(context, entry); };
  return context.site.remote.find(entry_key, is_usable, transfer_work(context));
}

std::optional<Result> restore_shared(JobContext& context, const Digest& entry_key) {
  const auto manifest = find_shared(context, entry_key);
  if (!manifest) return std::nullopt;
  const store::Entry& entry = manifest->entry;
  std::optional<Result> result;
  const auto use = [&](store::SoundBlobs sound) {
    const bool is_local =
        std::ranges::none_of(sound, [](const auto& blob) { return blob.second.is_spare; });
    result = restore(context, entry_key, entry, std::move(sound));
    // Otherwise a later run that finds `out` intact stores it.
    if (is_local) context.site.store.put_entry(entry_key, entry);
  };
  reset_folder(context.folder);
  const TempFolder spare(context.folder.root());
  context.site.remote.pull(*manifest, spare.path(), use, transfer_work(context));
  return result;
}

}  // namespace

void reset_folder(const JobFolder& folder) {
  const Strings left = list_folder(folder.root());
  if (!left.empty()) remove_tree(folder.result());
  for (const std::string& name : left) {
    const std::string path = folder.root() + "/" + name;
    if (!is_one_of(path, {folder.exported(), folder.description(), folder.history()})) {
      remove_tree(path);
    }
  }
  if (left.empty()) make_folders(folder.root());
  make_folders(folder.out());
}

bool is_intact(const JobFolder& folder, const Result& result) {
  Tree tree;
  return condition_of(folder, result, tree) != Condition::changed;
}

Strings changed_host_files(Site& site, const Value& host_files) {
  Strings changed;
  for (const auto& [path, digest] : host_files.members()) {
    if (digest != site.digests.digest(site.project / path)) changed.push_back(path);
  }
  return changed;
}

std::optional<Result> standing_result(const JobContext& context, const Digest& key) {
  auto result = result_for(context, key);
  return result && is_intact(context.folder, *result) ? result : std::nullopt;
}

bool is_stored(JobContext& context, const Digest& key) {
  const auto is_local = [&](const Digest& entry_key) {
    try {
      const auto entry = context.site.store.read_entry(entry_key);
      return entry && fits_here(context, *entry);
    } catch (const Error&) {
      return false;
    }
  };
  const auto is_shared = [&](const Digest& entry_key) {
    return find_shared(context, entry_key).has_value();
  };
  const Strings keys = entry_keys(context, key);
  return std::ranges::any_of(keys, is_local) || std::ranges::any_of(keys, is_shared);
}

std::optional<Result> reuse(JobContext& context, const Digest& key) {
  const auto first_of = [&](const auto& restore_from) {
    auto result = restore_from(context, key);
    return result ? result : restore_from(context, pinned(key, context.paths.project));
  };
  auto result = keep_standing(context, key);
  if (!result) result = first_of(restore_local);
  if (!result) result = first_of(restore_shared);
  // It may have been built before there was a shared cache, or while that was down. In a shared
  // folder, this also tells `gc` that the entry is in use.
  if (result) context.site.remote.offer(result->key, transfer_work(context));
  return result;
}

void retract(JobContext& context, const Digest& key) {
  for (const Digest& entry_key : entry_keys(context, key)) {
    context.site.store.remove_entry(entry_key);
    context.site.remote.retract(entry_key, transfer_work(context));
  }
}

Result record_success(JobContext& context, const actions::Product& product, const Digest& key) {
  Result result{.succeeded = true,
                .log = context.log_name(),
                .note = context.masked(product.note),
                .values = read_values(context),
                .host_files = digests_of(context, product.host_files),
                .facts = context.masked_value(product.facts)};
  Survey outputs = survey(context, result.values);
  outputs.holds_project_path |= product.holds_project_path;
  const Tree tree = watched(outputs.tree, result);
  result.content = store::content_digest(tree);
  result.stamp = store::stat_digest(tree);
  result.digest = digest_for_dependents(context, outputs, result, key);
  if (!key.empty() && outputs.holds_secret) {
    context.warn({.message = "its outputs hold a secret, so they were not stored in the cache"});
  } else if (!key.empty()) {
    result.key = outputs.holds_project_path ? pinned(key, context.paths.project) : key;
    if (put(context, outputs.tree, result)) {
      context.site.remote.push(result.key, transfer_work(context));
    }
  }
  write_result(context.folder, result);
  return result;
}

}  // namespace felloe::worker
