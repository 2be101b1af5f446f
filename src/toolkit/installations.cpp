#include "toolkit/installations.hpp"

#include "base/json.hpp"
#include "base/system.hpp"
#include "store/size_limit.hpp"
#include "store/tree.hpp"

namespace felloe::toolkit {
namespace {

/// Raise it whenever felloe adapts packages in a new way.
constexpr int format = 1;
constexpr std::string_view record_name = "felloe.json";

/// The start of a folder's name. Machines of several architectures may share a cache.
std::string stem_of(const std::string& name) {
  return fmt::format("{}-{:.6}-", words(name).front(),
                     sha256(fmt::format("{} {} {}", format, machine_name(), name)));
}

fs::path folder_of(const store::Store& store, const std::string& name, const Value& packages) {
  Strings contents = collect(packages.items(), [](const Value& package) {
    return fmt::format("{} {} {}", package["name"].string(), package["version"].string(),
                       package["sha256"].string_or(""));
  });
  std::ranges::sort(contents);
  return store::toolkits_folder(store) /
         fmt::format("{}{:.16}", stem_of(name), sha256(join(contents, "\n")));
}

/// The earliest first, so that a later one does not change the keys of jobs.
std::vector<fs::path> folders_named(const store::Store& store, const std::string& name) {
  std::multimap<std::int64_t, fs::path> by_age;
  for (const std::string& entry : list_folder(store::toolkits_folder(store))) {
    const fs::path folder = store::toolkits_folder(store) / entry;
    const auto record =
        entry.starts_with(stem_of(name)) ? file_status(folder / record_name) : std::nullopt;
    if (record) by_age.emplace(record->modified_ns, folder);
  }
  return collect<std::vector<fs::path>>(by_age, [](const auto& one) { return one.second; });
}

/// The URLs need no index, and stay when a package leaves it. But they have no login, and may be
/// those of another machine's mirror.
void install_packages(const Draft& draft) {
  try {
    draft.run(install_command(draft.packages, Lookup::url, draft.folder, draft.prefix));
  } catch (const Error&) {
    remove_tree(draft.folder);
    draft.run(install_command(draft.packages, Lookup::channel, draft.folder, draft.prefix));
  }
}

}  // namespace

Installation Installation::from_value(const Value& value) {
  return {value["folder"].string(), value["packages"]};
}

Supply conda_supply(const PackageSet& set, const store::Store& store,
                    std::function<void(const Draft&)> adapt) {
  return {set.name, [set, &store] { return resolve(set, store); },
          [adapt = std::move(adapt)](const Draft& draft) {
            install_packages(draft);
            adapt(draft);
          }};
}

std::optional<Installation> Installations::find(const std::string& name, const Value& pins) const {
  for (const fs::path& folder : folders_named(store, name)) {
    if (!pins.is_null() && folder != folder_of(store, name, pins)) continue;
    in_use.add(folder);
    if (const auto record = read_file_if_exists(folder / record_name)) {
      return Installation{folder, pins.is_null() ? parse_json(*record)["packages"] : pins};
    }
  }
  return std::nullopt;
}

Installation Installations::install(const Supply& supply, const Value& pins, const Run& run) const {
  if (auto found = find(supply.name, pins)) return *found;
  const store::LockedFolder locked(store, store::CacheArea::installs, stem_of(supply.name) + "new",
                                   store::toolkits_folder(store), [] {});
  if (auto found = find(supply.name, pins)) return *found;
  const Value packages = pins.is_null() ? supply.resolve() : pins;
  const fs::path prefix = folder_of(store, supply.name, packages);
  in_use.add(prefix);

  // The installer of a felloe that was killed may still be writing into its own draft.
  std::error_code busy;
  fs::remove_all(locked.folder(), busy);
  make_folders(locked.folder());
  {
    const TempFolder holder(locked.folder());
    // micromamba would add a folder of any other name to the user's list of environments.
    const Draft draft{packages, holder.path() / "skeleton_", prefix, run};
    supply.fill(draft);
    write_file(draft.folder / record_name,
               to_pretty_json(Value::table(
                   {{"format", format}, {"name", supply.name}, {"packages", packages}})));
    make_folders(prefix.parent_path());
    remove_tree(prefix);  // It has lost its record, if it is there.
    fs::rename(draft.folder, prefix);
  }
  fs::remove(locked.folder(), busy);

  std::uint64_t bytes = 0;
  for (const store::TreeEntry& entry : store::scan_tree(prefix)) bytes += entry.status.size;
  store::note_growth(store, bytes);
  return {prefix, packages};
}

void link_relative(const fs::path& target, const fs::path& link) {
  make_folders(link.parent_path());
  fs::create_symlink(target.lexically_relative(link.parent_path()), link);
}

}  // namespace felloe::toolkit
