// The items of `install`.
#pragma once

#include "base/file.hpp"
#include "base/value.hpp"

namespace felloe::actions {

/// The items as an installer takes them: paths absolute, and folders of wheels as the wheels.
Strings installer_arguments(const Strings& items, const fs::path& project);

/// Throws an Error if such arguments name a project's folder, which would be built in place.
void refuse_projects(const Strings& arguments, const fs::path& project);

/// The projects that have a wheel in a folder that such arguments or pip's options give to
/// --find-links.
Strings projects_in_link_folders(Strings arguments, const Value& pip_options,
                                 const fs::path& project);

/// What such arguments, and the lists that they name, say apart from local files.
struct Arguments {
  Strings requirements;
  Strings index_lines;  ///< The options that say where packages are, as lines of a list.
};
Arguments read_arguments(const Strings& arguments, const fs::path& project);

/// Such arguments for `uv pip compile`: the lines of a list, and what stays on the command line.
std::pair<Strings, Strings> as_requirement_file(const Strings& arguments);

/// The wheels among such arguments, without their extras.
Strings wheels_among(const Strings& arguments);

}  // namespace felloe::actions
