#include "engine/records.hpp"

#include <array>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/secrets/known.hpp"
#include "worker/layout.hpp"

namespace felloe::engine {
namespace {

constexpr std::array<std::string_view, 7> state_names{"pending", "running", "succeeded", "cached",
                                                      "failed",  "skipped", "cancelled"};

}  // namespace

std::string_view state_name(State state) { return state_names.at(static_cast<std::size_t>(state)); }

State state_named(std::string_view name) {
  const auto* found = std::ranges::find(state_names, name);
  if (found == state_names.end()) throw Error("unknown state '{}'", name);
  return static_cast<State>(found - state_names.begin());
}

Value progress_of(const JobRecord& job) {
  Value progress = Value::table({{"state", state_name(job.state)},
                                 {"reason", masked(job.reason)},
                                 {"note", job.note},
                                 {"attempts", job.attempts},
                                 {"log", job.log},
                                 {"started_ms", job.started_ms},
                                 {"ms", job.time.count()}});
  if (!job.gpus.empty()) progress.set("gpus", job.gpus);
  if (!job.machine.is_null()) progress.set("machine", job.machine);
  if (job.batch_token.empty()) return progress;
  progress.set("hosts", job.hosts);
  progress.set("slurm_id", job.batch_id);
  progress.set("slurm_token", job.batch_token);
  return progress;
}

void apply_progress(JobRecord& job, const Value& progress) {
  job.state = state_named(progress["state"].string());
  job.reason = progress["reason"].string();
  job.note = progress["note"].string();
  job.attempts = static_cast<int>(progress["attempts"].integer());
  job.log = progress["log"].string();
  job.started_ms = progress["started_ms"].integer_or(0);
  job.time = Duration(progress["ms"].integer());
  job.gpus = progress["gpus"].strings();
  job.machine = progress["machine"];
  job.hosts = progress["hosts"].strings();
  job.batch_id = progress["slurm_id"].string_or("");
  job.batch_token = progress["slurm_token"].string_or("");
}

bool RunRecord::ok() const {
  return is_dry() || (finished && std::ranges::all_of(jobs, is_success, &JobRecord::state));
}

std::size_t RunRecord::count(State state) const {
  return std::ranges::count(jobs, state, &JobRecord::state);
}

Value RunRecord::details_of(const JobRecord& job) const {
  const auto text = read_file_if_exists(worker::details_beside(log_of(job)));
  return text ? parse_json(*text) : Value();
}

fs::path RunRecord::folder() const { return worker::state_folder(project) / "runs" / id; }

fs::path RunRecord::out_of(const JobRecord& job) const {
  return worker::JobFolder(project, job.id).out();
}

}  // namespace felloe::engine
