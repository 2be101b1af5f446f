// Asking uv what it would install.
#pragma once

#include "actions/action.hpp"
#include "actions/compile/pins.hpp"

namespace felloe::actions {

struct Resolution {
  std::optional<Pins> pins;
  std::string complaint;  ///< uv's, if there are no pins.
  /// uv has heard from its indexes, and they lack something. Otherwise it has met another fault.
  bool is_impossible = false;
};

struct Resolver {
  Context& context;
  Strings python;  ///< uv's options that choose the interpreter or its version.
  Value pip_options;
  Environment env;
  fs::path scratch;  ///< An existing folder.

  /// `arguments` are those of an installer. The versions of the `preferred` packages stay where
  /// they can. Throws an Error if there is no uv.
  Resolution resolve(const Strings& arguments, const Value::List& preferred = {}) const;
};

}  // namespace felloe::actions
