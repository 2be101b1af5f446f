#pragma once

#include "actions/action.hpp"
#include "actions/compile/resolver.hpp"
#include "actions/compile/shared_files.hpp"
#include "python/interpreter.hpp"

namespace felloe::actions {

/// The rule for the finding that no torch fits a job's toolkit and Python.
inline constexpr std::string_view missing_combination = "missing-combination";

/// An index beside the usual ones, which has the job's torch.
struct TorchSource {
  std::string index;
  std::string version;  ///< Empty if something else decides it.
};

/// Those of these keys of its action that the job sets; null if none.
Value keys_among(const pipeline::Job& job, const Strings& names);
/// Whether the job runs for `felloe lock`, and so is to stop once its environment is resolved.
bool is_locking(const Context& context);
/// Where such a job leaves its entry for the lock.
inline fs::path resolved_beside(const fs::path& out) { return out.parent_path() / "resolved.json"; }

/// A fresh Python environment in the job's build folder. Under a lock it gets exactly the job's
/// pins, and the pipeline's own wheels.
class Venv {
 public:
  enum class Use { build, install };  ///< Decides which of pip's settings apply.

  /// `python` and `install` are the keys of those names; `python` is empty if it is not set.
  Venv(Context& context, Use use, std::string python, Strings install);

  /// Puts the interpreter's own packages, and those on PYTHONPATH, behind the environment's. Call
  /// it before `prepare`.
  void share_installed_packages() { shares_ = true; }
  /// The interpreter to take if the key `python` names none.
  void default_to(const std::string& python) {
    if (python_.empty()) python_ = python;
  }
  /// Finds the interpreter, and adds to the key what decides the environment.
  void prepare(ActionInputs& inputs);
  const python::Interpreter& interpreter() const { return interpreter_; }
  const Value& pip_options() const { return pip_options_; }

  bool is_pinned() const { return pins_ && !is_locking(context_); }
  Resolver resolver() const;
  void take_torch_from(TorchSource source) { torch_ = std::move(source); }
  /// Adds to a build's facts what the jobs that install its wheels need to find the same torch.
  void tell_of_torch(Value& facts) const;

  /// What `create` runs, in essence.
  std::vector<Command> commands(const Strings& more_requirements) const;
  /// Before Python 3.12, venv brings an old setuptools, which stays unless `is_bare`.
  void create(const Strings& more_requirements, bool is_bare = false);
  void install(const Strings& requirements);
  /// Whatever runs the project's code in the environment does so within this call.
  void use(const std::function<void()>& work) const { shared_files_.use(work); }
  /// Like `use`, for the environment that a failed job has left, if there is one.
  void enter(const std::function<void()>& work);

  fs::path python() const { return folder_ / "bin/python"; }
  fs::path site_folder() const;
  /// The folders of the packages that it shares; none unless it does.
  Strings shared_folders() const;
  /// `site_folder`, then `shared_folders`.
  Strings site_folders() const;
  /// The wheel files among `install`.
  Strings local_wheels() const;
  /// `env` with this environment active.
  Environment activate(Environment env) const;

 private:
  bool is_for_a_build() const { return use_ == Use::build; }
  Strings requirements() const;
  /// uv would not see the shared packages, and would install them again.
  bool uses_uv() const { return uv_ && !shares_; }
  bool seeds_with_uv() const { return uv_ && !interpreter_.seeds.empty(); }
  Command make_command() const;
  Command uv_command() const;
  Command install_command(const Strings& requirements) const;
  Strings build_constraints() const;
  Environment with_torch_index(Environment env) const;
  void take_torch_index_of_upstream(ActionInputs& inputs);
  void run_installer(const Command& command);
  void link_shared_packages() const;
  void drop_setuptools() const;

  // These are in venv_lock.cpp.
  void take_pins(ActionInputs& inputs);
  void settle_requirements(const Strings& arguments);
  void make_pins();
  Pins resolve_with_uv() const;
  Pins resolve_with_pip();
  void install_pinned(const Strings& arguments);
  void complete_pinned(const Command& command);

  Context& context_;
  Use use_;
  std::string python_;
  Strings install_;
  fs::path folder_;
  std::optional<fs::path> uv_;
  bool shares_ = false;
  python::Interpreter interpreter_;
  Value pip_options_;
  SharedFiles shared_files_;
  TorchSource torch_;
  Strings requested_;           ///< The arguments of all calls of `install`.
  Strings first_requirements_;  ///< Those of `create`, as the lock records them.
  std::optional<Pins> pins_;
  bool has_installed_pins_ = false;
};

}  // namespace felloe::actions
