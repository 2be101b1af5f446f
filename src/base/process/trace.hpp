// What processes took from the machine that they ran on.
#pragma once

#include <map>
#include <set>

#include "base/file.hpp"
#include "base/value.hpp"

namespace felloe {

/// How much was learnt about one path.
struct Use {
  enum class Depth {
    found,     ///< Only whether it exists, and what kind of file it is.
    examined,  ///< Its size and times, by which build tools judge its content.
    read,
  };

  Depth depth = Depth::found;
  std::optional<FileStatus> status;  ///< When it was first seen. Nothing if it was missing.
  std::optional<Strings> names;      ///< If it is a folder that was listed.
  /// The processes made it themselves and left it there, so they may use it as it is next time.
  bool is_leftover = false;
};

struct Trace {
  /// By absolute path, as it was asked for: symlinks and `..` are not resolved.
  std::map<std::string, Use> paths;
  std::set<std::string> written;     ///< What they made, changed or removed, or tried to.
  bool asked_for_processor = false;  ///< For its model, as -march=native does.
  bool asked_for_gpus = false;
  /// Why there may be more than this, as a clause; empty if the trace is complete.
  std::string blind_spot;
  /// The processes could not do their work while they were watched, for the reason in `blind_spot`.
  bool was_obstructed = false;
};

Value to_value(const Trace& trace);
Trace trace_from(const Value& value);

/// What a path leads to.
struct Sighting {
  std::optional<FileStatus> status;  ///< Nothing if there is no such file, or it is out of reach.
  std::string real_path;             ///< For a dangling symlink, its target.
};

Sighting look_at(const std::string& path);

}  // namespace felloe
