#pragma once

#include "actions/action.hpp"
#include "actions/test/launched_ranks.hpp"

namespace felloe::actions {

/// The command line that starts a case's ranks. srun and mpirun get the options that the user has
/// not given; any other launcher is taken as it stands.
class Launcher {
 public:
  /// Throws an Error for keys that make no sense.
  explicit Launcher(Context& context);

  /// Asks the machine's MPI and Slurm what they are, and adds the options that follow from it.
  void adapt(const Command& shell_setup);

  const Strings& argv() const { return argv_; }
  const RankPlan& plan() const { return plan_; }
  /// False if the ranks take their GPUs from Slurm, which knows nothing of other cases.
  bool allows_several_at_once() const { return kind_ != Kind::srun && context_.nodes == 1; }

  /// `command` on every rank. `folder` is empty, and gets their records.
  Command launch(Command command, const fs::path& folder) const;

 private:
  enum class Kind { srun, mpirun, own };

  /// Adds `option`, unless the user has given one of `spellings`.
  void add(std::initializer_list<std::string_view> spellings, const Strings& option);
  void adapt_srun(const Command& shell_setup);
  void adapt_mpirun(const Command& shell_setup);
  std::string ask(Command shell_setup, const Strings& argv) const;

  Context& context_;
  Strings argv_;
  Kind kind_ = Kind::own;
  RankPlan plan_;
};

/// Whether the action's keys have `launcher = false`.
bool starts_own_ranks(const Value& settings);

/// The devices that one case needs on each node: `test.gpus`, else those of its ranks, else all
/// that the job has.
int gpus_per_case(const Context& context);

}  // namespace felloe::actions
