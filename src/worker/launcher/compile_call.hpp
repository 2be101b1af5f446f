// One call of a compiler, and how it is spelled so that other jobs make the very same call.
#pragma once

#include "base/file.hpp"
#include "base/process/env.hpp"
#include "base/text.hpp"

namespace felloe::worker {

/// A second name for a folder, which is the same in every job.
struct Alias {
  std::string folder;
  std::string name;
  std::string shown;  ///< What stands for either in the object file.
};

/// Of two folders of which one holds the other, the inner one comes first.
using Aliases = std::vector<Alias>;

/// One source file that is compiled to an object file.
struct CompileCall {
  bool is_nvcc = false;
  std::string program;  ///< Absolute.
  Strings arguments;    ///< With what response files and nvcc's variables add to them.
  std::string source;   ///< As it stands among the arguments.
  std::string depfile;  ///< Empty if none is written.

  /// Nothing if sccache could not be trusted with it: the program is not a known compiler itself,
  /// or the result depends on files that the preprocessor does not read.
  static std::optional<CompileCall> parse(const Strings& argv, const Environment& env);

  /// With aliases in its paths, but not in macros, which the program may go on to use.
  CompileCall with(const Aliases& aliases) const;
  /// The arguments that print the source as the host's compiler reads it. Except with nvcc, which
  /// has more passes, they also write the depfile, and this call no longer does.
  Strings split_off_preprocessing();
  /// Adds a flag for the host's compiler, which the call's own flags override.
  void add_host_flag(const std::string& flag);
  /// Drops the prefix maps of the folders that `text` does not mention, as they change nothing.
  void drop_idle_maps(std::string_view text);
  /// Whether it has clang compile the source for GPUs as well.
  bool offloads() const;
  /// Whether its object holds paths that no prefix map reaches, and that people are to follow.
  bool needs_real_paths() const;
  /// Whether one of `parts` stands in an option.
  bool mentions(std::initializer_list<std::string_view> parts) const;
};

/// `path` by the alias of a folder that it lies in, or as it is.
std::string aliased(const std::string& path, const Aliases& aliases);

}  // namespace felloe::worker
