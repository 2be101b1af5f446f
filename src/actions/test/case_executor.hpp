#pragma once

#include "actions/test/case_log.hpp"
#include "actions/test/launcher.hpp"
#include "actions/test/suite.hpp"

namespace felloe::actions {

/// Runs a case once: with its GPUs and its timeout, and under the step's launcher if it has one.
class CaseExecutor {
 public:
  CaseExecutor(Context& context, const Suite& suite);

  /// Comes before the first run. `setup` is an empty script with the cases' folder and environment.
  void prepare(const Command& setup);
  bool has_launcher() const { return launcher_.has_value(); }
  /// False if ranks take their processors and GPUs from Slurm, which knows nothing of other cases.
  bool allows_several_at_once() const;

  /// Fills in the times, places and values of the result's last attempt. `index` tells the case's
  /// files from those of the others. Safe from several threads.
  CaseOutput run(const Case& one, std::size_t index, CaseResult& result, CaseLog& log) const;
  /// What `run` would start.
  Command preview(const Case& one, std::size_t index) const;

 private:
  CaseOutput watch(const Case& one, const Command& command, CaseResult& result, CaseLog& log) const;
  void question_ranks(const fs::path& folder, const fs::path& junit, CaseOutput& output,
                      Attempt& attempt) const;
  fs::path junit_path(const std::string& name, std::size_t index) const;

  Context& context_;
  const Suite& suite_;
  std::optional<Launcher> launcher_;
};

/// Where a case runs that has borrowed `count` GPUs and got these; nowhere for none.
std::vector<Place> places_of(const gpu::Devices& devices, int count);

}  // namespace felloe::actions
