#pragma once

#include "base/env.hpp"
#include "pipeline/document.hpp"

namespace felloe::pipeline {

struct Param {
  std::string name;
  std::string type;
  std::string help;
  Strings choices;
  Value value;  ///< Null if it is unset.
  bool required = false;
  Span span;

  bool is_missing() const { return required && value.is_null(); }
};

struct ParamSources {
  Strings settings;  ///< NAME=VALUE, from --set.
  Environment env;
  fs::path project;  ///< Paths in the file are relative to this,
  fs::path cwd;      ///< and those from outside to this.
};

/// Gives each declared param its value: from --set, else its variables, else its default file,
/// else its default. A required one may be left unset.
std::vector<Param> bind_params(const std::vector<Node>& declared, const ParamSources& sources,
                               Faults& faults);

/// The value of a `params.…` or `env.…` placeholder. Throws an Error for any other, or an unknown
/// param.
Value setting_at(const Strings& path, const std::vector<Param>& params, const Environment& env);

/// Plain data whose strings may hold `params` and `env` placeholders.
Value resolve_data(const Node& node, const std::vector<Param>& params, const Environment& env);

}  // namespace felloe::pipeline
