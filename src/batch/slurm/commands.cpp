// sbatch, squeue, sacct and scancel, and what they print.
#include <unistd.h>

#include "base/text.hpp"
#include "batch/slurm/slurm.hpp"

namespace felloe::batch::slurm {
namespace {

constexpr Duration patience = std::chrono::minutes(3);

std::string complaint_of(const Captured& answer) {
  Strings said;
  for (std::string_view line : lines(answer.errors)) {
    if (const std::size_t at = line.find("error: "); at != std::string_view::npos) {
      line.remove_prefix(at + 7);
    }
    if (!trim(line).empty()) said.emplace_back(trim(line));
  }
  return said.empty() ? "it " + answer.status.describe() : join(said, "; ");
}

/// The user's SQUEUE_PARTITION, SLURM_CLUSTERS and the like would hide jobs.
std::string ask(Strings argv, const std::string& cluster, Duration limit = patience) {
  Command command{std::move(argv)};
  if (!cluster.empty()) command.argv.insert(command.argv.begin() + 1, "--clusters=" + cluster);
  std::erase_if(command.env, [](const auto& variable) {
    return starts_with_any(variable.first,
                           {"SQUEUE_", "SACCT_", "SCANCEL_", "SCONTROL_", "SLURM_CLUSTERS"});
  });
  const Captured answer = capture(command, {}, deadline_after(limit));
  if (!answer.status.ok()) throw Error("{}: {}", command.argv.front(), complaint_of(answer));
  return answer.output;
}

/// Empty if Slurm does not say.
std::string setting(std::string_view name, const std::string& cluster) {
  try {
    const std::string all = ask({"scontrol", "show", "config"}, cluster, std::chrono::seconds(20));
    for (const std::string_view line : lines(all)) {
      const auto pair = split_once(line, '=');
      if (pair && trim(pair->first) == name) return std::string(trim(pair->second));
    }
    return {};
  } catch (const Error&) {
    return {};
  }
}

/// Takes the first field off a line of squeue or sacct.
std::string take_field(std::string_view& line) {
  const std::size_t end = std::min(line.find('|'), line.size());
  std::string field(trim(line.substr(0, end)));
  line.remove_prefix(std::min(end + 1, line.size()));
  return field;
}

/// Each line is "ID|STATE|REASON|MORE". `complete` reads the rest, which may hold anything.
std::vector<Status> parse_statuses(std::string_view text, const std::string& cluster,
                                   void (*complete)(Status&, std::string_view)) {
  std::vector<Status> all;
  for (std::string_view line : lines(text)) {
    Status job{.cluster = cluster};
    for (std::string* field : {&job.id, &job.state, &job.reason}) *field = take_field(line);
    if (job.reason == "None") job.reason.clear();
    job.state.erase(std::min(job.state.find_first_of(" +"), job.state.size()));  // "CANCELLED by 0"
    job.phase = phase_of(job.state);
    job.never_starts = why_stuck(job);
    job.is_over_limit = is_over_limit(job.reason);
    job.awaits_others = job.reason == "Dependency";
    job.script_failed = job.state == "FAILED";
    complete(job, trim(line));
    if (!job.state.empty()) all.push_back(std::move(job));
  }
  return all;
}

/// "PARTITIONS|SCRIPT". The reason is that of whichever partition Slurm has looked at last.
void complete_queued(Status& job, std::string_view rest) {
  if (!rest.starts_with('/') && contains(take_field(rest), ",") && job.is_over_limit) {
    job.never_starts.reset();
  }
  job.script = rest;
  job.token = job.script.stem();
}

/// "NAME|SBATCH'S COMMAND LINE". A job's name is its token unless it has been given another.
void complete_past(Status& job, std::string_view rest) {
  job.token = rest.ends_with(".sh") ? fs::path(rest).stem().string() : take_field(rest);
}

/// The key to change, for what sbatch has said.
std::string fix_for_refusal(const std::string& said) {
  const std::string text = lower_case(said);
  const auto lower = [](std::string_view keys) {
    return fmt::format("compare the step's {} with what `sinfo --long --Node` shows", keys);
  };
  if (contains_any(text, {"cpu count", "more processors"})) return lower("`cpus`");
  if (contains(text, "memory")) return lower("`memory`");
  if (contains(text, "node count")) return lower("`nodes`");
  if (contains(text, "node configuration")) return lower("`cpus`, `memory` and `gpus`");
  if (contains_any(text, {"time limit is invalid", "walldur"})) {
    return "give the step a `timeout` within the site's limit";
  }
  return "change the step's `slurm` keys; slurm.options.NAME = false leaves an option out";
}

/// `env` without what an enclosing job or a login shell would leak into a new job.
Environment without_job_scope(Environment env) {
  const bool in_job = env.contains("SLURM_JOB_ID") || env.contains("SLURM_JOBID");
  std::erase_if(env, [&](const auto& variable) {
    const std::string& name = variable.first;
    if (name.ends_with("_VISIBLE_DEVICES") || contains_any(name, {"CPU_BIND", "MEM_BIND"}) ||
        is_one_of(name,
                  {"GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK", "SBATCH_WAIT", "SBATCH_ARRAY_INX",
                   "SBATCH_JOB_NAME", "SBATCH_OUTPUT", "SBATCH_ERROR", "SBATCH_REQUEUE"})) {
      return true;
    }
    const bool is_site_default =
        starts_with_any(name, {"SLURM_CONF", "PMIX_MCA_"}) ||
        is_one_of(name, {"SLURM_ACCOUNT", "SLURM_CLUSTERS", "SLURM_JWT", "SLURM_MPI_TYPE",
                         "SLURM_PARTITION", "SLURM_QOS", "SLURM_RESERVATION"});
    return in_job && !is_site_default &&
           starts_with_any(name, {"SLURM_", "SLURMD_", "SRUN_", "PMI_", "PMIX_", "OMPI_COMM_"});
  });
  return env;
}

}  // namespace

Submission run_sbatch(Command sbatch) {
  sbatch.env = without_job_scope(std::move(sbatch.env));
  if (!find_program("sbatch", sbatch.env)) {
    throw Error("this step runs on Slurm, and there is no sbatch on PATH")
        .fix("run felloe on a login node, or choose a profile without `slurm`");
  }
  // To its end, so that an interrupt cannot lose the id of a job that is to be cancelled.
  const Uninterruptible shield;
  const Captured answer = capture(sbatch, {}, deadline_after(patience));
  // "123", "123;cluster" or "Submitted batch job 123", after whatever the site's filter prints.
  const auto printed = lines(trim(answer.output));
  for (const std::string& word : words(printed.empty() ? "" : printed.back())) {
    const Strings parts = split(word, ';');
    if (answer.status.ok() && !parts.empty() && parse_int(parts.front())) {
      return {.id = parts.front(), .cluster = parts.size() > 1 ? parts[1] : ""};
    }
  }
  const std::string said = complaint_of(answer);
  const bool unanswered = contains_any(
      lower_case(said), {"timed out", "unable to contact", "temporarily", "zero bytes", "connect"});
  const bool is_full = contains_any(said, {"MaxSubmit", "GrpSubmit"});
  return {.refusal = {.message = "sbatch rejected it: " + said,
                      .notes = {shell_line(sbatch.argv)},
                      .fix = is_full ? "set slurm.max-queued to the site's limit"
                                     : fix_for_refusal(said)},
          .is_uncertain = unanswered || answer.status.signal != 0,
          .is_full = is_full};
}

std::vector<Status> run_squeue(const Queue& queue) {
  const std::string caller = std::to_string(::getuid());
  const std::string& user = queue.user.empty() ? caller : queue.user;
  auto jobs = parse_statuses(ask({"squeue", "--noheader", "--all", "--states=all", "--user=" + user,
                                  "--format=%i|%T|%r|%P|%o"},
                                 queue.cluster),
                             queue.cluster, complete_queued);
  if (jobs.empty() && user != caller && caller != "0" &&
      contains(setting("PrivateData", queue.cluster), "jobs")) {
    throw Error("this cluster shows the jobs of user {} to nobody else", user);
  }
  return jobs;
}

std::vector<Status> run_sacct(const std::string& cluster, const Strings& ids) {
  // SubmitLine came with Slurm 21.08.
  for (const std::string_view more : {",SubmitLine", ""}) {
    try {
      return parse_statuses(
          ask({"sacct", "--noheader", "--parsable2", "--allocations", "--jobs=" + join(ids, ","),
               fmt::format("--format=JobID,State,Reason,JobName{}", more)},
              cluster),
          cluster, complete_past);
    } catch (const Error& error) {
      if (!contains(error.what(), "SubmitLine")) break;
    }
  }
  return {};
}

void run_scancel(const std::string& cluster, Strings ids) {
  // The last first, so that none starts because the one that it waits for has ended.
  std::ranges::sort(ids, std::greater(), parse_int);
  Strings argv{"scancel", "--quiet"};
  append(argv, ids);
  ask(std::move(argv), cluster);
}

const std::string& local_cluster() {
  static const std::string name = [] {
    const auto told = get_env("SLURM_CLUSTER_NAME");
    return told ? *told : setting("ClusterName", "");
  }();
  return name;
}

Strings expand_hosts(std::string_view list) {
  const std::size_t at = list.find_first_of(",[");
  if (at == std::string_view::npos) return list.empty() ? Strings() : Strings{std::string(list)};
  const std::string head(list.substr(0, at));
  Strings hosts;
  if (list[at] == ',') {
    hosts = expand_hosts(list.substr(at + 1));
    hosts.insert(hosts.begin(), head);
    return hosts;
  }
  const std::size_t close = list.find(']', at);
  if (close == std::string_view::npos) return {std::string(list)};
  // What follows the bracket belongs to each of its names, up to a comma outside any bracket.
  std::size_t end = close + 1;
  for (bool inside = false; end < list.size() && (inside || list[end] != ','); ++end) {
    inside = list[end] == '[' || (inside && list[end] != ']');
  }
  Strings tails = expand_hosts(list.substr(close + 1, end - close - 1));
  if (tails.empty()) tails.emplace_back();
  for (const std::string& range : split(list.substr(at + 1, close - at - 1), ',')) {
    const auto [first, last] =
        split_once(range, '-')
            .value_or(std::pair<std::string_view, std::string_view>(range, range));
    for (auto number = parse_int(first).value_or(0); number <= parse_int(last).value_or(-1);
         ++number) {
      for (const std::string& tail : tails) {
        hosts.push_back(fmt::format("{}{:0{}}{}", head, number, first.size(), tail));
      }
    }
  }
  const Strings rest = expand_hosts(list.substr(std::min(end + 1, list.size())));
  append(hosts, rest);
  return hosts;
}

}  // namespace felloe::batch::slurm
