#pragma once

#include "actions/action.hpp"
#include "actions/interpreter.hpp"

namespace felloe::actions {

/// A fresh Python environment in the job's build folder, by the keys `python` and `install`.
class Venv {
 public:
  explicit Venv(Context& context);

  /// Finds the interpreter, and adds it and the local files among `install` to the key.
  void prepare(Ingredients& ingredients);
  const Interpreter& interpreter() const { return interpreter_; }

  /// What `create` runs.
  std::vector<Command> commands(const Strings& more_requirements) const;
  /// `before_install` may put files into the site folder.
  void create(const Strings& more_requirements,
              const std::function<void()>& before_install = {}) const;

  fs::path python() const { return folder_ / "bin/python"; }
  fs::path site_folder() const;
  /// `env` with this environment active.
  Environment activate(Environment env) const;

 private:
  /// The items of `install` as pip takes them: paths absolute, and folders of wheels as the wheels.
  Strings requirements() const;

  Context& context_;
  fs::path folder_;
  Interpreter interpreter_;
};

}  // namespace felloe::actions
