#include "actions/test/launched_ranks.hpp"

#include <array>
#include <csignal>
#include <map>
#include <set>

#include "actions/regex.hpp"
#include "gpu/detect/detect_vendors.hpp"
#include "gpu/detect/devices.hpp"

namespace felloe::actions {
namespace {

constexpr std::string_view rank_script =
#include "launch_rank.sh.inc"
    ;

// Of Open MPI, MPICH and Intel MPI, MVAPICH, Cray's PALS, Flux, jsrun, torchrun and Slurm.
constexpr std::string_view usual_index_variables =
    "OMPI_COMM_WORLD_LOCAL_RANK MPI_LOCALRANKID MV2_COMM_WORLD_LOCAL_RANK PALS_LOCAL_RANKID "
    "FLUX_TASK_LOCAL_ID JSM_NAMESPACE_LOCAL_RANK LOCAL_RANK SLURM_LOCALID";

Rank read_rank(const fs::path& record) {
  std::map<std::string_view, std::string_view> fields;
  const std::string text = read_file(record);
  for (const std::string_view line : lines(text)) {
    if (const auto field = split_once(line, '=')) fields.insert(*field);
  }
  return {.name = record.stem(),
          .number = parse_int(fields["rank"]),
          .host = std::string(fields["node"]),
          .machine = std::string(fields["machine"]),
          .gpus = split(fields["gpus"], ','),
          .status = parse_int(fields["status"]),
          .ended_us = parse_int(fields["ended_us"]).value_or(0),
          .was_ended = !fields["ended_by"].empty() || parse_int(fields["status"]) == 128 + SIGTERM,
          .refusal = std::string(fields["refusal"]),
          .has_pmi = !fields["pmi"].empty(),
          .has_pmix = !fields["pmix"].empty()};
}

/// Slurm's name for a node is the better one, unless a launcher has carried it to other machines.
void correct_hosts(std::vector<Rank>& ranks) {
  std::map<std::string_view, std::string_view> machines;
  const bool was_carried = std::ranges::any_of(ranks, [&](const Rank& rank) {
    return machines.try_emplace(rank.host, rank.machine).first->second != rank.machine;
  });
  if (!was_carried) return;
  for (Rank& rank : ranks) rank.host = rank.machine;
}

/// The file names of the libraries in the loader's traces.
std::set<std::string> loaded_libraries(const fs::path& folder) {
  constexpr std::string_view marker = "\tfile=";
  std::set<std::string> names;
  for (const std::string& file : list_folder(folder)) {
    if (!file.starts_with("loaded.")) continue;
    const std::string trace = read_file(folder / file);
    for (std::string_view line : lines(trace)) {
      if (!line.ends_with("generating link map") || !contains(line, marker)) continue;
      line.remove_prefix(line.find(marker) + marker.size());
      names.insert(fs::path(line.substr(0, line.rfind(" ["))).filename());
    }
  }
  return names;
}

/// Speaks up only where the library surely could not find the other ranks.
std::string mpi_mismatch(const std::set<std::string>& libraries, const Rank& first) {
  const auto uses = [&](const std::string& prefix) {
    const auto next = libraries.lower_bound(prefix);
    return next != libraries.end() && next->starts_with(prefix);
  };
  const auto complaint = [](std::string_view mpi, std::string_view plugin) {
    return fmt::format(
        "uses {0}, whose ranks cannot find each other under this launcher: set test.launcher to "
        "{0}'s own mpirun, or to \"srun --mpi={1}\"",
        mpi, plugin);
  };
  if (uses("libpmi.so") || uses("libpmi2.so") || uses("libslurm")) return {};  // The site's own.
  if (uses("libopen-pal.so")) return first.has_pmix ? "" : complaint("Open MPI", "pmix");
  if (!uses("libmpich.so") && !uses("libmpi.so.12") && !uses("libmpi_abi.so")) return {};
  if (!uses("libpmix.so")) return first.has_pmi ? "" : complaint("MPICH", "pmi2");
  if (first.has_pmix) return {};
  return "uses an MPICH that is built for PMIx, whose ranks cannot find each other under this "
         "launcher: set test.launcher to Open MPI's mpirun, or to \"srun --mpi=pmix\"";
}

std::string describe_refusal(const Rank& rank, const RankPlan& plan) {
  if (rank.refusal == "no-index") {
    return fmt::format(
        "has a rank that cannot choose its GPUs, since {} holds its index on its node: name the "
        "launcher's variable in test.rank-var",
        plan.index_variable.empty() ? "no known variable" : plan.index_variable + " never");
  }
  return fmt::format(
      "has a rank on {} for which no GPUs are left: check the ranks on each node, or set "
      "test.gpus-per-rank to 0 if the launcher binds GPUs itself",
      rank.host);
}

std::string shared_gpu(const std::vector<Rank>& ranks) {
  std::set<std::pair<std::string_view, std::string_view>> taken;
  for (const Rank& rank : ranks) {
    for (const std::string& gpu : rank.gpus) {
      if (taken.emplace(rank.host, gpu).second) continue;
      return fmt::format(
          "has two ranks on GPU {} of {}: name the variable that holds a rank's index on its node "
          "in test.rank-var",
          gpu, rank.host);
    }
  }
  return {};
}

/// For ranks that were ended although none had failed.
std::string unprovoked_end(const std::vector<Rank>& ranks) {
  const auto was_stopped = [](const Rank& rank) { return rank.was_ended && rank.status != 0; };
  if (culprit_among(ranks) != nullptr || std::ranges::none_of(ranks, was_stopped)) return {};
  auto left = ranks | std::views::filter(
                          [](const Rank& rank) { return rank.status == 0 && !rank.was_ended; });
  const auto first = std::ranges::min_element(left, {}, &Rank::ended_us);
  if (first == left.end()) return "had its ranks ended with SIGTERM";
  return fmt::format("had ranks ended with SIGTERM, after rank {} had left with status 0",
                     first->number.value_or(&*first - ranks.data()));
}

/// srun sets every vendor's variable for the node, and HIP applies the others on top of its own.
/// These commands put them as they would be for a process that was lent a rank's share.
std::string settle_other_variables(const RankPlan& plan, Environment env) {
  if (!plan.vendor) return ":";
  gpu::set_visible(env, gpu::Devices(plan.gpus_each, {*plan.vendor}));
  Strings commands;
  for (const std::string name : {"CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL",
                                 "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"}) {
    if (name == gpu::facts_of(*plan.vendor).variable) continue;
    commands.push_back(env.contains(name) ? "export " + name + "=" + shell_word(env[name])
                                          : "unset " + name);
  }
  return join(commands, "; ");
}

}  // namespace

fs::path write_rank_script(const fs::path& folder, const RankPlan& plan, const Command& command) {
  const Strings index_variables =
      plan.index_variable.empty() ? words(usual_index_variables) : Strings{plan.index_variable};
  const std::string settings = fmt::format(
      "_folder={}\n_command=({})\n_token={}\n_index_variables=({})\n_gpus_per_rank={}\n"
      "_gpu_variable={}\n_settle_others() {{ {}; }}\n\n",
      shell_word(folder.native()), shell_line(command.argv), rank_name_token,
      shell_line(index_variables), plan.gpus_each,
      plan.vendor ? gpu::facts_of(*plan.vendor).variable : "",
      settle_other_variables(plan, command.env));
  fs::path script = folder / "rank.sh";
  write_file(script, settings + std::string(rank_script));
  return script;
}

std::vector<Rank> read_ranks(const fs::path& folder) {
  std::vector<Rank> ranks;
  for (const std::string& name : list_folder(folder)) {
    if (name.ends_with(".rank")) ranks.push_back(read_rank(folder / name));
  }
  std::ranges::sort(ranks, {}, [](const Rank& rank) { return std::tie(rank.number, rank.name); });
  correct_hosts(ranks);
  return ranks;
}

bool take_abort(std::vector<Rank>& ranks, std::string_view output) {
  static const Regex message(
      R"((?|Abort\((-?\d+)\) on node (\d+)|called MPI_Abort\(.*, (-?\d+)\) - process (\d+)))");
  const auto match = message.find(output);
  const auto has_left_well = [](const Rank& rank) { return rank.status == 0; };
  if (!match || std::ranges::all_of(ranks, has_left_well)) return false;
  const auto caller = std::ranges::find(ranks, parse_int(match->groups[1]), &Rank::number);
  const Rank* culprit = culprit_among(ranks);
  // A rank that has failed by itself may be why the other one gave up.
  if (caller == ranks.end() || (culprit != nullptr && culprit->status != 128 + SIGKILL)) {
    return false;
  }
  for (Rank& rank : ranks) rank.was_ended = &rank != &*caller;
  // An abort is a failure whatever its code.
  const auto code = static_cast<unsigned char>(parse_int(match->groups[0]).value_or(1));
  caller->status = code == 0 ? 1 : code;
  return true;
}

std::string launch_fault(const fs::path& folder, const RankPlan& plan,
                         const std::vector<Rank>& ranks, const ExitStatus& launcher) {
  if (ranks.empty()) return "started no rank: its launcher " + launcher.describe();
  for (const Rank& rank : ranks) {
    if (!rank.refusal.empty()) return describe_refusal(rank, plan);
  }
  // After a failure, the last ranks may not have come as far as their records.
  const auto planned = static_cast<std::size_t>(plan.count);
  if (ranks.size() > planned || (ranks.size() < planned && launcher.ok())) {
    return fmt::format("ran on {} instead of {}: tell the launcher the number, {{{{ job.ranks }}}}",
                       counted(ranks.size(), "rank"), planned);
  }
  if (std::string fault = plan.gpus_each > 0 ? shared_gpu(ranks) : ""; !fault.empty()) return fault;
  if (launcher.ok() && std::ranges::any_of(ranks, [](const Rank& rank) { return !rank.status; })) {
    return "has a rank that had not ended when its launcher did";
  }
  if (std::string fault = unprovoked_end(ranks); !fault.empty()) return fault;
  return planned > 1 ? mpi_mismatch(loaded_libraries(folder), ranks.front()) : "";
}

const Rank* culprit_among(const std::vector<Rank>& ranks) {
  const auto guilt = [](const Rank& rank) {
    const int status = rank.status.value_or(0);
    if (status == 0 || rank.was_ended) return 0;
    if (status == 128 + SIGKILL) return 1;
    return status > 128 ? 3 : 2;
  };
  const auto worst = std::ranges::max_element(
      ranks, {}, [&](const Rank& rank) { return std::pair(guilt(rank), -rank.ended_us); });
  return worst == ranks.end() || guilt(*worst) == 0 ? nullptr : &*worst;
}

ExitStatus status_of(const Rank& culprit) {
  const int code = culprit.status.value_or(0);
  const bool is_signal =
      contains(std::array{SIGILL, SIGABRT, SIGBUS, SIGFPE, SIGKILL, SIGSEGV}, code - 128);
  return is_signal ? ExitStatus{.signal = code - 128} : ExitStatus{.code = code};
}

}  // namespace felloe::actions
