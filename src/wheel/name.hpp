// Wheel file names, and the spelling rules for the names and versions in them.
#pragma once

#include "base/text.hpp"

namespace felloe::wheel {

/// The parts of `{distribution}-{version}[-{build}]-{pythons}-{abis}-{platforms}.whl`, as spelled.
struct Name {
  std::string distribution;
  std::string version;
  std::string build;
  Strings pythons;
  Strings abis;
  Strings platforms;

  std::string file_name() const;
  /// The project and the version in their normal forms. PyPI takes no other form of the project.
  Name normalized() const;
  /// "demo-1.0", with which the file's name and those of its .dist-info and .data folders start.
  std::string stem() const { return distribution + "-" + version; }
  /// Every `python-abi-platform` that the name stands for.
  Strings tags() const;
  /// Whether `project` and the version name this wheel's release, however they are spelled.
  bool is_release(std::string_view project, std::string_view release) const;
  /// Whether a folder such as "demo-1.0.dist-info/" names this wheel's release.
  bool is_release_folder(std::string_view folder) const;

  bool operator==(const Name&) const = default;
};

/// Throws an Error if `file_name`, which has no folder, is not that of a wheel.
Name parse_name(std::string_view file_name);

bool is_project_name(std::string_view text);
/// A project's name as file names spell it: "My.Lib" is "my_lib".
std::string normal_project_name(std::string_view name);
/// A version in PEP 440's normal form: "1.0-RC.1" is "1.0rc1". Nothing if it is not a version.
std::optional<std::string> normal_version(std::string_view version);
/// Equal for equal versions, such as 1.0 and 1.0.0.
std::string comparable_version(std::string_view version);

/// Whether a wheel's path says that it is for any platform.
bool is_tagged_pure(const std::string& path);

}  // namespace felloe::wheel
