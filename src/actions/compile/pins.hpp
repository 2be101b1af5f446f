// Exact Python packages: from a resolver's answer into the lock's form, and on to an installer.
#pragma once

#include "base/file.hpp"
#include "base/value.hpp"

namespace felloe::actions {

/// What a resolver has chosen.
struct Pins {
  /// Tables of `name` and `version`, with `hashes`, a `url` and `hashes`, or a `url` and a
  /// `commit`.
  Value::List packages;
  /// The projects that come as files from the pipeline itself, and so may change at any time.
  Strings unpinned;

  /// Null unless this project is among the packages.
  const Value& operator[](std::string_view project) const;
  /// Takes over what `earlier` has and this lacks.
  void keep(const Pins& earlier);
};

/// What lies in one of `own_folders` stays unpinned, as does a file that is asked for by its path.
Pins read_pylock(const fs::path& file, const std::vector<fs::path>& own_folders);
Pins read_pip_report(const fs::path& file, const std::vector<fs::path>& own_folders);

/// A pylock.toml with just the versions, which uv then prefers.
std::string pylock_of(const Value::List& packages);

/// A package as a requirement that allows nothing else. A URL gets its credentials back from the
/// `requested` requirement for the same project.
std::string exact_requirement(const Value& package, const Strings& requested);

}  // namespace felloe::actions
