#include "wheel/provider.hpp"

#include <algorithm>

#include "gpu/libraries.hpp"
#include "wheel/metadata.hpp"
#include "wheel/record.hpp"

namespace felloe::wheel {
namespace {

/// A versioned soname promises that later releases will do, as long as their major stays. Libraries
/// without one, such as torch's, promise nothing.
std::string default_versions(const Provider& provider, std::string version) {
  version = version.substr(0, version.find('+'));
  const auto major = parse_int(version.substr(0, version.find('.')));
  const auto is_versioned = [](const auto& library) {
    return !gpu::library_major(library.first).empty();
  };
  return major && std::ranges::all_of(provider.libraries, is_versioned)
             ? fmt::format(">={},<{}", version, *major + 1)
             : "==" + version;
}

/// `paths` are as `installed_path` spells them.
Provider make_provider(const std::string& metadata, const Strings& paths, std::string_view versions,
                       const std::string& origin) {
  Provider provider{.name = join(field_values(metadata, "Name"), ""), .origin = origin};
  const auto version = normal_version(join(field_values(metadata, "Version"), ""));
  if (!is_project_name(provider.name) || !version) {
    throw Error("{} states no valid name and version", origin).fix("download or install it again");
  }
  for (const fs::path path : paths) {
    const std::string name = path.filename();
    if (gpu::library_stem(name).empty() || gpu::is_link_stub(path)) continue;
    provider.libraries.emplace(name, path.parent_path());
  }
  provider.requirement = provider.name + (versions.empty() ? default_versions(provider, *version)
                                                           : std::string(versions));
  return provider;
}

Provider from_wheel(const fs::path& path) {
  const Wheel wheel(path);
  Strings paths;
  for (const std::uint32_t index : wheel.archive().by_name()) {
    paths.push_back(installed_path(wheel.archive().entries()[index].name));
  }
  return make_provider(wheel.read_metadata("METADATA"), paths, {}, fs::absolute(path));
}

Provider from_dist_info(const fs::path& folder, std::string_view versions) {
  Strings paths;
  visit_rows(read_file(folder / "RECORD"), [&](const Strings& row) {
    if (row[0].starts_with('/')) return;
    paths.push_back((fs::path(site_packages) / row[0]).lexically_normal());
  });
  return make_provider(read_file(folder / "METADATA"), paths, versions, folder / "RECORD");
}

bool are_versions(std::string_view text) {
  return std::ranges::all_of(split(text, ','), [](const std::string& clause) {
    const std::size_t end = std::min(clause.find_first_not_of("<>=!~"), clause.size());
    return is_one_of(clause.substr(0, end), {"==", "!=", "<=", ">=", "<", ">", "~="}) &&
           normal_version(replace_all(clause.substr(end), ".*", ""));
  });
}

Provider from_name(const std::string& item, const Strings& site_folders) {
  const std::string name(required_project(item));
  const std::string versions = replace_all(item.substr(name.size()), " ", "");
  if (!is_project_name(name) || !are_versions(versions)) {
    throw Error("'{}' is neither a wheel nor the name of a project", item)
        .fix("name a .whl file, a folder of them, or a project such as torch or torch>=2.5")
        .usage();
  }
  Strings installed;
  for (const fs::path site : site_folders) {
    for (const std::string& folder : is_folder(site) ? list_folder(site) : Strings()) {
      if (!folder.ends_with(".dist-info")) continue;
      const std::string project =
          normal_project_name(folder.substr(0, folder.rfind('-', folder.size() - 11)));
      if (project == normal_project_name(name)) return from_dist_info(site / folder, versions);
      installed.push_back(replace_all(project, "_", "-"));
    }
  }
  throw Error("{} is to provide libraries, but is not installed", name)
      .hint(suggestion(name, installed))
      .fix("install it (in a pipeline, with wheel.install), or name its .whl file")
      .usage();
}

Strings wheels_at(const std::string& path) {
  if (is_file(path)) return {path};
  Strings wheels;
  for (const std::string& name : list_folder(path)) {
    if (name.ends_with(".whl")) wheels.push_back(fs::path(path) / name);
  }
  if (!wheels.empty()) return wheels;
  throw Error("{} is to provide libraries, but there is no wheel there", path)
      .fix("name a .whl file or a folder of them")
      .usage();
}

}  // namespace

bool is_provider_path(std::string_view item) {
  return item.ends_with(".whl") || item.starts_with('.') || contains(item, "/");
}

Providers find_providers(const Strings& items, const std::function<std::string()>& ask_python) {
  Providers providers;
  std::optional<Strings> sites;
  for (const std::string& item : items) {
    if (is_provider_path(item)) {
      std::ranges::transform(wheels_at(item), std::back_inserter(providers), from_wheel);
      continue;
    }
    if (!sites) sites = split(ask_python(), '\0');
    providers.push_back(from_name(item, *sites));
  }
  return providers;
}

const Provider* provider_of(const Providers& providers, std::string_view soname) {
  const auto found = std::ranges::find_if(
      providers, [&](const Provider& provider) { return provider.libraries.contains(soname); });
  return found == providers.end() ? nullptr : &*found;
}

Command site_folders_query(const std::string& python) {
  return {.argv = {python, "-c", "import sys; print('', *sys.path, '', sep=chr(0))"}};
}

std::string with_requirements(const std::string& metadata, const Strings& requirements) {
  Strings all = field_values(metadata, "Requires-Dist");
  for (const std::string& requirement : requirements) {
    const std::string project = normal_project_name(required_project(requirement));
    const auto covers = [&](const std::string& old) {
      const std::string marker = old.substr(std::min(old.find(';'), old.size()));
      return normal_project_name(required_project(old)) == project && !contains(marker, "extra");
    };
    if (std::ranges::none_of(all, covers)) all.push_back(requirement);
  }
  return with_field(metadata, "Requires-Dist", all);
}

}  // namespace felloe::wheel
