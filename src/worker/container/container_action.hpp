// A job's action inside a container.
//
// The key, the cache and credentials stay outside. felloe starts itself in the image for just the
// parts that must see it, with a request in a file, and reads a JSON line for each thing that
// happens there; inside.hpp is the other end. The project has the same path on both sides.
#pragma once

#include "exec/runtime.hpp"
#include "worker/container/images.hpp"
#include "worker/container/mounted_files.hpp"

namespace felloe::worker {

class ContainerAction final : public actions::Action {
 public:
  explicit ContainerAction(JobContext& context)
      : context_(context),
        runtime_(store::containers_folder(context.workspace.store)),
        shown_(actions::make_action(context)) {}

  actions::ActionInputs prepare() override;
  actions::ActionResult run() override;
  std::vector<Command> commands() const override;
  Command shell_setup() const override { return shown_->shell_setup(); }

  /// Runs `retry.reset`.
  ExitStatus reset();
  ExitStatus open_shell(const std::optional<std::string>& script);

 private:
  struct Caches {
    fs::path felloe;  ///< $FELLOE_CACHE_DIR
    fs::path tools;   ///< $XDG_CACHE_HOME
  };

  void set_up();
  exec::Container container(const std::string& name, const fs::path& request) const;
  exec::MountTable mount_table() const;
  Caches caches_of(const exec::Container& container) const;
  Value describe(const exec::Container& container, std::vector<Secret>& withheld) const;
  Strings reclaim_arguments(exec::Container container) const;
  /// Starts a container for `task`, through `start`, and cleans up after it.
  ExitStatus launch(Value task, const std::function<ExitStatus(const Command&)>& start);
  /// The answer to a task; an Error if there is none. What the image lacks is installed meanwhile.
  Value converse(std::string_view task);
  Value converse_once(std::string_view task);

  JobContext& context_;
  const exec::Runtime runtime_;
  const std::unique_ptr<actions::Action> shown_;  ///< Only for what it would run.
  std::optional<Images> images_;
  exec::Image image_;
  std::vector<exec::Mount> mounts_;  ///< The step's.
  MountedFiles mounted_;             ///< What those held when the key was taken.
  Strings globs_;                    ///< The action's own inputs, once it is prepared.
  Value lent_ = Value::table();      ///< The toolkits in the cache that it may use.
};

/// The job's action, in its container if it has one.
std::unique_ptr<actions::Action> action_for(JobContext& context);

}  // namespace felloe::worker
