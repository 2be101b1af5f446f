// Making a lock.
//
// What a job requires can be told only where it runs: in its container, with its toolkit, by its
// project's backend. So each job gets a twin, `lock:ID`, which starts like it and stops once its
// requirements are resolved. The twins are run like any jobs.
#pragma once

#include "engine/records.hpp"
#include "engine/run_request.hpp"
#include "pipeline/lock_file.hpp"

namespace felloe::engine {

class Locking {
 public:
  /// For the selected jobs of `request`, whose plan has no pins. What `earlier` has for them stays
  /// where it still fits. It resolves their toolkits.
  Locking(RunRequest request, const pipeline::Lock& earlier);

  /// The twins, and the jobs whose outputs they have to read. It may select nothing.
  const RunRequest& request() const { return request_; }
  /// Once that has run, with success.
  pipeline::Lock lock() const;

 private:
  void lock_toolkits(pipeline::Job& job, const pipeline::Lock& earlier);
  void add_twin(pipeline::JobIndex index, const pipeline::Lock& earlier);
  void select_twins();

  RunRequest request_;
  pipeline::Lock lock_;
  std::map<pipeline::JobIndex, pipeline::JobIndex> twins_;
};

}  // namespace felloe::engine
