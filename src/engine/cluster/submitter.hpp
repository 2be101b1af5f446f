#pragma once

#include <mutex>

#include "engine/cluster/run_queue.hpp"
#include "engine/run_request.hpp"

namespace felloe::engine {

/// Hands a run's jobs to its batch system, and takes them back. Safe from several threads.
class Submitter {
 public:
  /// Hears that the queue has no room for a job, and says whether to wait on.
  using OnFull = std::function<bool(const Diagnostic&)>;

  Submitter(const RunRequest& request, std::string run_id)
      : request_(request), run_{.project = request.plan.project, .id = std::move(run_id)} {}

  RunQueue queue() const { return {*request_.batch, run_}; }

  /// A name for one submission. It must be in the journal before `submit` gets it.
  static std::string new_token(std::string_view job);
  batch::Request request_for(std::size_t task, const std::string& token,
                             batch::Dependencies after = {}) const;

  /// Returns the job's id. After an unclear answer, the queue is searched for the token before
  /// another try. Throws an Error if the job is refused.
  std::string submit(std::size_t task, const std::string& token, const batch::Dependencies& after,
                     const OnFull& on_full) const;
  /// Submits the job that ends a detached run: it completes the journal and writes the reports.
  void submit_closer(std::size_t beside, const Strings& after, const OnFull& on_full) const;
  /// Once another felloe has ended a detached run, cancels what has nothing left to do: the closing
  /// job, and jobs that were requeued after their success.
  void withdraw_leftovers() const;
  /// That of the closing job. Throws an Error if the system does not answer.
  batch::Status::Phase phase_of_closer() const;
  /// For another felloe, which runs `job`, or else only winds up the run.
  Environment environment_for(const pipeline::Job* job) const;
  /// Whether the submission with this token is waiting or running.
  bool has(const std::string& token) const;
  /// The id of the submission with this token, or empty. It waits for a command that an earlier
  /// felloe has left submitting it, and for the system to answer.
  std::string find(const std::string& token) const;
  /// Cancels all jobs of the run, and waits a while for them to end. Throws an Error if the system
  /// does not answer.
  void cancel_all() const;

 private:
  void cancel(const std::vector<batch::Status>& jobs) const;
  void write_script(const batch::Request& request, const Strings& arguments) const;
  std::string send(const batch::Request& request, const OnFull& on_full) const;
  batch::Submission offer(const batch::Request& request, const Environment& env,
                          const OnFull& on_full) const;

  const RunRequest& request_;
  const RunRecord run_;
  mutable std::mutex waiting_for_room_;  ///< So that only one thread keeps asking.
};

}  // namespace felloe::engine
