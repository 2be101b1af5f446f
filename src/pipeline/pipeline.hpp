// A pipeline file, read and checked, before it is expanded into jobs.
#pragma once

#include <memory>
#include <set>

#include "pipeline/matrix.hpp"
#include "pipeline/schema.hpp"

namespace felloe::pipeline {

/// One table of settings. A job's keys are those of its step's layers, the later winning.
struct Layer {
  enum class Origin { shared, step, override };

  const Node* table;
  Origin origin;
  Condition when;
};

struct Step {
  std::string name;
  std::string help;
  std::string action;  ///< Empty for a step that only groups its needs.
  std::vector<const Axis*> each;
  Condition when;
  std::vector<Layer> layers;
  const Node* node;
};

/// From [options].
struct RunOptions {
  std::optional<int> jobs;
  bool keep_going = false;
  bool detach = false;
  bool verbose = false;
  Strings gpus;
  std::string remote_cache;
  std::string remote_cache_mode;
  std::string report_dir;
  std::string history;  ///< Absolute, or empty.
  std::string on_finish;
};

struct Pipeline {
  const Schema* schema = nullptr;
  /// The file and the user's configuration, which the layers point into.
  std::vector<std::unique_ptr<Node>> documents;
  fs::path project;  ///< The file's folder, without symlinks.
  std::string file_name;
  std::string recipe;  ///< As named to `felloe recipe`; empty under other commands.
  Environment env;
  std::vector<Param> params;
  std::vector<Axis> axes;
  std::vector<Condition> excludes;
  std::vector<Step> steps;        ///< Each step after its dependencies; otherwise as written.
  Strings profiles;               ///< All that could be chosen.
  std::set<std::string> secrets;  ///< The secrets of all steps and profiles, on or off.
  RunOptions options;
  bool follows_lock = true;  ///< Whether its plan takes the pins of the lock file, if there is one.

  /// Where to look up its steps and params, for messages.
  std::string overview_command() const {
    return recipe.empty() ? "`felloe list`" : "`felloe recipe " + shell_word(recipe) + " --help`";
  }
};

struct Request {
  fs::path file;
  std::optional<std::string_view> text;  ///< Stands for the file, which then need not exist.
  std::string recipe;                    ///< As named to `felloe recipe`.
  Flags flags;
  Strings settings;  ///< NAME=VALUE
  Strings profiles;  ///< If empty, the profiles of [options] apply.
  std::optional<fs::path> user_config;
  Environment env = inherited_environment();
};

/// Throws a usage Error with every mistake that it can find.
Pipeline load_pipeline(const Request& request, const Schema& schema);

/// What can be said of a pipeline before its params have their values.
struct Outline {
  struct Entry {
    std::string name;
    std::string help;
  };

  std::string help;
  std::vector<Param> params;
  std::vector<Entry> steps;
};

/// Throws a usage Error for mistakes in the file's keys, and leaves others to `load_pipeline`.
Outline outline_pipeline(const Request& request, const Schema& schema);

/// `felloe.toml` in `folder`, or in the nearest folder above it.
std::optional<fs::path> find_pipeline_file(fs::path folder);

}  // namespace felloe::pipeline
