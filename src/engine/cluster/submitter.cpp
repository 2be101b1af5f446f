#include "engine/cluster/submitter.hpp"

#include <set>

#include "base/hash.hpp"
#include "base/process/process_tree.hpp"
#include "base/process/self.hpp"
#include "base/secrets/known.hpp"
#include "engine/cluster/queue_monitor.hpp"
#include "worker/layout.hpp"

namespace felloe::engine {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view closer_name = "felloe-report";

using Phase = batch::Status::Phase;

/// The command that submits a job outlives a felloe that is killed.
void await_submission(const std::string& token) {
  while (is_an_argument(token + ".sh")) pause_for(100ms);
}

}  // namespace

std::string Submitter::new_token(std::string_view job) {
  return fmt::format("{:.40}.{}", worker::job_slug(job), random_hex(10));
}

batch::Request Submitter::request_for(std::size_t task, const std::string& token,
                                      batch::Dependencies after) const {
  return {.job = request_.job(task),
          .token = token,
          .script = batch_file(run_, token, ".sh"),
          .output = batch_file(run_, token, ".out"),
          .cwd = run_.project,
          .after = std::move(after),
          .detached = request_.settings.detach};
}

std::string Submitter::submit(std::size_t task, const std::string& token,
                              const batch::Dependencies& after, const OnFull& on_full) const {
  const batch::Request request = request_for(task, token, after);
  write_script(request, {"work", run_.project, run_.id, std::to_string(task), token});
  return send(request, on_full);
}

void Submitter::submit_closer(std::size_t beside, const Strings& after,
                              const OnFull& on_full) const {
  batch::Request request = request_for(beside, new_token(closer_name), {.to_end = after});
  request.is_helper = true;
  write_script(request, {"close", run_.project, run_.id});
  send(request, on_full);
}

void Submitter::write_script(const batch::Request& request, const Strings& arguments) const {
  std::string script = "#!/bin/sh\n";
  for (const auto& [name, value] : request_.batch->variables(request)) {
    script += fmt::format("export {}={}\n", name, shell_word(value));
  }
  // exec, so that the batch system's signals reach felloe.
  script += fmt::format("exec {} internal {}\n", shell_line(own_command()), shell_line(arguments));
  make_folders(batch_folder(run_));
  write_file(request.script, script);
}

Environment Submitter::environment_for(const pipeline::Job* job) const {
  Environment env = inherited_environment();
  for (const std::string& name : request_.plan.secrets) {
    if (job == nullptr || !contains(job->spec.secrets, name)) env.erase(name);
  }
  // felloe on the node masks them all, whichever of them its job gets.
  std::vector<Secret> secrets = known_secrets()->all();
  withhold_secrets(job != nullptr ? job->keys : Value(request_.settings.on_finish), &secrets);
  env[secrets_variable] = pack_secrets(secrets);
  if (const std::string& remote = request_.settings.remote_cache.location; !remote.empty()) {
    env["FELLOE_REMOTE_CACHE"] = remote;
  }
  return env;
}

std::string Submitter::send(const batch::Request& request, const OnFull& on_full) const {
  constexpr int most_tries = 3;
  const Environment env = environment_for(request.is_helper ? nullptr : &request.job);
  queue().note_destination(request.token, request_.batch->destination(request.job));
  for (int tries = 1;; ++tries) {
    batch::Submission answer = offer(request, env, on_full);
    if (answer.id.empty() && answer.is_uncertain) {
      pause_for(QueueLimits(request_).poll);
      answer.id = find(request.token);
    }
    if (!answer.cluster.empty()) queue().note_cluster(request.token, answer.cluster);
    if (!answer.id.empty()) return answer.id;
    if (!answer.is_uncertain) queue().forget_destination(request.token);
    if (!answer.is_uncertain || tries == most_tries) throw Error({answer.refusal});
  }
}

/// Waits for room while the user has jobs that will make some, and otherwise for `patience`.
batch::Submission Submitter::offer(const batch::Request& request, const Environment& env,
                                   const OnFull& on_full) const {
  batch::Submission answer = request_.batch->submit(request, env);
  if (!answer.is_full) return answer;
  const Deadline latest = deadline_after(max_pending(request.job));
  const std::scoped_lock turn(waiting_for_room_);
  const QueueLimits limits(request_);
  Deadline deadline = deadline_after(limits.patience);
  while (answer.is_full && !has_passed(earlier(deadline, latest)) && on_full(answer.refusal)) {
    if (queue().owner_has_jobs(request.token)) deadline = deadline_after(limits.patience);
    pause_for(limits.poll);
    answer = request_.batch->submit(request, env);
  }
  return answer;
}

std::string Submitter::find(const std::string& token) const {
  await_submission(token);
  const QueueLimits limits(request_);
  for (const Deadline deadline = deadline_after(limits.patience);; pause_for(limits.poll)) {
    try {
      if (const auto found = queue().look_up({token}); !found.empty()) {
        queue().note_cluster(token, found.front().cluster);
        return found.front().id;
      }
      const auto note = read_node_status(run_, {.batch_token = token});
      return note ? note->job.batch_id : "";
    } catch (Error& error) {
      if (has_passed(deadline)) {
        throw std::move(error).note(silence_of(request_.batch->name()) +
                                    format_duration(limits.patience));
      }
    }
  }
}

Phase Submitter::phase_of_closer() const {
  Strings tokens = queue().tokens();
  std::erase_if(tokens, [](const std::string& token) { return !token.starts_with(closer_name); });
  const std::vector<batch::Status> found = queue().look_up(tokens);
  return found.empty() ? Phase::forgotten : found.front().phase;
}

bool Submitter::has(const std::string& token) const {
  return std::ranges::any_of(queue().look_up({token}), [&](const batch::Status& job) {
    return job.is_alive() && job.phase != Phase::leaving;
  });
}

void Submitter::cancel(const std::vector<batch::Status>& jobs) const {
  std::map<std::string, Strings> by_cluster;
  for (const batch::Status& job : jobs) by_cluster[job.cluster].push_back(job.id);
  for (const auto& [cluster, ids] : by_cluster) request_.batch->cancel(cluster, ids);
}

void Submitter::withdraw_leftovers() const {
  std::vector<batch::Status> jobs = queue().look_up(queue().tokens());
  std::erase_if(jobs, [](const batch::Status& job) {
    return job.phase != Phase::queued && !(job.is_alive() && job.token.starts_with(closer_name));
  });
  cancel(jobs);
}

void Submitter::cancel_all() const {
  if (request_.batch == nullptr) return;
  const Strings tokens = queue().tokens();
  for (const std::string& token : tokens) {
    if (!is_file(batch_file(run_, token, ".json"))) await_submission(token);
  }
  const Deadline deadline = deadline_after(1min);
  for (std::set<std::string> told;; pause_for(std::min<Duration>(QueueLimits(request_).poll, 1s))) {
    std::vector<batch::Status> untold;
    Strings awaited;
    for (const batch::Status& job : queue().look_up(tokens)) {
      if (!job.is_alive()) continue;
      if (told.insert(job.id + job.cluster).second) untold.push_back(job);
      if (job.phase != Phase::elsewhere) awaited.push_back(job.id);
    }
    cancel(untold);
    if (awaited.empty()) return;
    if (has_passed(deadline)) {
      throw Error("{} has not yet ended job {}", request_.batch->name(), join(awaited, ", "));
    }
  }
}

}  // namespace felloe::engine
