#pragma once

#include <map>

#include "engine/cluster/node_status.hpp"
#include "engine/run_request.hpp"

namespace felloe::engine {

/// From the `BatchSpec`s of a run's jobs; where they differ, the least.
struct QueueLimits {
  Duration poll;
  Duration patience;  ///< With a controller that does not answer.
  std::optional<int> max_queued;

  explicit QueueLimits(const RunRequest& request);
  /// How long a file may take to appear on another host.
  Duration grace() const { return 6 * poll; }
};

/// How long a job may wait in the queue, once nothing in its run holds it back.
std::optional<Duration> max_pending(const pipeline::Job& job);
/// For a job that has waited for longer. Its record's reason is what it waits for.
Diagnostic waited_too_long(const RunRequest& request, std::size_t task, const JobRecord& job);

/// How the reason of a job opens that was given up after `patience`. It is read back from journals.
inline std::string silence_of(std::string_view system) {
  return fmt::format("{} has not answered for ", system);
}

/// News of one job.
struct JobUpdate {
  std::size_t task;
  NodeStatus node;         ///< The job's record as it now stands, and the warnings that are new.
  bool was_ended = false;  ///< From outside, so that its worker has not cleared up.
  bool blames_cluster = false;
  bool needs_cancelling = false;  ///< The job has failed, but is still in the queue.
};

/// Follows a run's submitted jobs, and changes nothing. One thread may use it at a time.
class QueueMonitor {
 public:
  enum class Mode {
    following,
    glancing,      ///< There will be no second look, so nothing is given time.
    handing_over,  ///< The driver is about to detach, and nobody will end a job that is stuck.
    closing,       ///< All jobs have ended, whether or not the system can be asked from here.
  };

  QueueMonitor(const RunRequest& request, Mode mode)
      : request_(request), limits_(request), mode_(mode) {}

  /// The jobs whose record is no longer as in `run`, in order. A job ends only after its needs. The
  /// system is asked at most once, and not before `poll` has passed since the last time.
  std::vector<JobUpdate> look(RunRecord run);
  /// Between two looks.
  Duration pause() const {
    return std::clamp<Duration>(limits_.poll / 10, Duration(50), Duration(1000));
  }
  /// Why the system has not answered, once for each time that it stops.
  std::optional<Diagnostic> take_trouble() { return std::exchange(trouble_, {}); }

 private:
  void ask_system(const RunRecord& run);
  void judge(const RunRecord& run, JobUpdate& update);
  void judge_unanswered(JobUpdate& update) const;
  void judge_gone(const RunRecord& run, JobUpdate& update, batch::Status status);
  void judge_alive(const RunRecord& run, JobUpdate& update, const batch::Status& status);
  bool is_overdue(const RunRecord& run, const JobUpdate& update, const batch::Status& status);
  void place_in_order(const RunRecord& run, JobUpdate& update) const;
  /// Whether every look for a while has found this condition.
  bool has_lasted(const std::string& condition);

  const RunRequest& request_;
  const QueueLimits limits_;
  const Mode mode_;
  Clock::time_point next_question_;
  std::optional<Clock::time_point> silent_since_;
  std::optional<Diagnostic> trouble_;
  /// By token, for the submissions that the last answer covers; empty for one that it lacks.
  std::map<std::string, batch::Status> answer_;
  std::map<std::string, Clock::time_point> since_;  ///< The conditions that this look has found.
  std::map<std::string, Clock::time_point> since_before_;
  std::map<std::string, Clock::time_point> pending_since_;  ///< By token.
  std::map<std::string, std::size_t> warnings_told_;
};

}  // namespace felloe::engine
