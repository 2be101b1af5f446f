// Finding CPython interpreters: in /opt/python, on PATH, and among pyenv's and uv's.
#pragma once

#include "base/error.hpp"
#include "base/process/process.hpp"

namespace felloe::python {

struct Interpreter {
  fs::path path;
  std::string version;   ///< "3.12.1"; a free-threaded build ends in "t".
  std::string identity;  ///< Tells builds of one version apart.
  Strings site_folders;  ///< Where its own packages are.
  bool has_headers = false;
  bool has_venv = false;
  Strings seeds;  ///< The wheels that `venv` would install: pip, and setuptools before 3.12.

  /// "3.12", or "3.13t".
  std::string short_version() const;
  int minor() const;
};

/// `wanted` is a version ("3", "3.12", "3.12.1", "3.13t", "cp312"), a program on PATH, or a path
/// relative to `project`. Throws an Error if the one found cannot make environments.
std::optional<Interpreter> look_for_interpreter(const std::string& wanted, const fs::path& project,
                                                const Environment& env, const Ask& ask);
/// For when that finds none. It lists the versions that there are.
Error not_found(const std::string& wanted, const Environment& env, const Ask& ask);
/// The same as `look_for_interpreter`, but it throws `not_found`.
Interpreter find_interpreter(const std::string& wanted, const fs::path& project,
                             const Environment& env, const Ask& ask);

/// "cp312" as "3.12". Nothing if `wanted` is not a version at all.
std::optional<std::string> as_version(std::string wanted);

/// An interpreter for each version, the one called python3 first, up to one that is `enough`.
std::vector<Interpreter> find_interpreters(
    const Environment& env, const Ask& ask,
    const std::function<bool(const Interpreter&)>& enough = {});

}  // namespace felloe::python
