// Other wheels that bring libraries, so that a repair need not graft them.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/process.hpp"

namespace felloe::wheel {

struct Provider {
  std::string name;
  std::string requirement;  ///< For Requires-Dist.
  /// Each library's folder, as `installed_path` spells it, by the name of its file.
  std::map<std::string, std::string, std::less<>> libraries;
  std::string origin;  ///< The wheel or the RECORD that this was read from.
};

using Providers = std::vector<Provider>;

/// Whether an item names a file or folder rather than a project.
bool is_provider_path(std::string_view item);

/// Each item is a wheel, a folder of wheels, or the name of an installed project. A name may have
/// versions behind it, as in `torch>=2.5`, which are then what is required. `ask_python` returns
/// the output of `site_folders_query`, and is called only for a name.
Providers find_providers(const Strings& items, const std::function<std::string()>& ask_python);
Command site_folders_query(const std::string& python);

/// The first that has this library, or null.
const Provider* provider_of(const Providers& providers, std::string_view soname);

/// METADATA with each of these requirements, unless it requires that project already.
std::string with_requirements(const std::string& metadata, const Strings& requirements);

}  // namespace felloe::wheel
