#include "actions/test/launcher.hpp"

namespace felloe::actions {
namespace {

enum class Mpi { open_mpi, hydra, unknown };

/// From what `mpirun --version` prints. Hydra is the launcher of MPICH and its descendants.
Mpi mpi_named_in(std::string_view version) {
  if (contains_any(version, {"Open MPI", "OpenRTE"})) return Mpi::open_mpi;
  return contains_any(version, {"HYDRA", "Intel"}) ? Mpi::hydra : Mpi::unknown;
}

bool has_default_mpi(std::string_view slurm_configuration) {
  return std::ranges::any_of(lines(slurm_configuration), [](std::string_view line) {
    const Strings setting = words(line);
    return setting.size() == 3 && setting[0] == "MpiDefault" &&
           !is_one_of(setting[2], {"none", "(null)"});
  });
}

Strings launcher_words(const Context& context) {
  Strings given = context.settings["launcher"].strings();
  if (given.size() == 1 && !is_file(context.paths.cwd / given.front())) {
    given = words(given.front());
  }
  return given.empty() ? Strings{context.in_allocation ? "srun" : "mpirun"} : given;
}

RankPlan plan_ranks(const Context& context) {
  const int per_node = context.job->spec.action.ranks_per_node;
  RankPlan plan{.count = context.job->spec.ranks(),
                .index_variable = context.settings["rank-var"].string_or("")};
  if (context.gpus.empty()) return plan;
  const int lent = gpus_per_case(context);
  plan.vendor = context.gpus.front().vendor;
  plan.gpus_each = static_cast<int>(context.settings["gpus-per-rank"].integer_or(lent / per_node));
  return plan;
}

}  // namespace

bool starts_own_ranks(const Value& settings) { return settings["launcher"] == Strings{"false"}; }

int gpus_per_case(const Context& context) {
  const int of_ranks = context.job->spec.action.gpus_for_ranks;
  return static_cast<int>(
      context.settings["gpus"].integer_or(of_ranks > 0 ? of_ranks : std::ssize(context.gpus)));
}

Launcher::Launcher(Context& context)
    : context_(context), argv_(launcher_words(context)), plan_(plan_ranks(context)) {
  // Debian's are called mpirun.openmpi and mpiexec.mpich.
  const std::string program = fs::path(argv_.front()).stem();
  if (program == "srun") {
    kind_ = Kind::srun;
    add({"--export"}, {"--export=ALL"});
    // Or the others wait for a dead rank until the timeout.
    add({"-K", "--kill-on-bad-exit"}, {"--kill-on-bad-exit=1"});
    add({"--ntasks-per-node"},
        {fmt::format("--ntasks-per-node={}", context.job->spec.action.ranks_per_node)});
    add({"-n", "--ntasks"}, {fmt::format("--ntasks={}", plan_.count)});
    add({"-N", "--nodes"}, {fmt::format("--nodes={}", context.nodes)});
  } else if (is_one_of(program, {"mpirun", "mpiexec"})) {
    kind_ = Kind::mpirun;
    add({"-n", "-np", "--n", "--np", "-c"}, {"-n", std::to_string(plan_.count)});
  }
}

void Launcher::adapt(const Command& shell_setup) {
  const std::string& program = argv_.front();
  if (!find_program(contains(program, "/") ? (shell_setup.cwd / program).native() : program,
                    shell_setup.env)) {
    throw Error("cannot find the launcher {}", program)
        .fix("install it, load its module with `modules`, or name another in test.launcher");
  }
  if (kind_ == Kind::srun) adapt_srun(shell_setup);
  if (kind_ == Kind::mpirun) adapt_mpirun(shell_setup);
}

/// With no MPI plugin, which is Slurm's default, the ranks never learn of each other.
void Launcher::adapt_srun(const Command& shell_setup) {
  const bool is_chosen = std::ranges::any_of(
      argv_, [](const std::string& word) { return word == "--mpi" || word.starts_with("--mpi="); });
  if (is_chosen || get_env("SLURM_MPI_TYPE", shell_setup.env)) return;
  const Mpi mpi = mpi_named_in(ask(shell_setup, {"mpirun", "--version"}));
  if (mpi == Mpi::unknown || has_default_mpi(ask(shell_setup, {"scontrol", "show", "config"}))) {
    return;
  }
  const std::string plugin = mpi == Mpi::open_mpi ? "pmix" : "pmi2";
  if (contains(ask(shell_setup, {argv_.front(), "--mpi=list"}), plugin)) {
    add({}, {"--mpi=" + plugin});
  }
}

void Launcher::adapt_mpirun(const Command& shell_setup) {
  const Mpi mpi = mpi_named_in(ask(shell_setup, {argv_.front(), "--version"}));
  const std::string per_node = std::to_string(context_.job->spec.action.ranks_per_node);
  if (mpi == Mpi::hydra && context_.nodes > 1) {
    add({"-ppn", "-perhost"}, {"-ppn", per_node});
    // Hydra would lay this node's variables, GPUs and all, over those that Slurm gives each node.
    add({"-genvall", "-genvnone", "-genvlist"}, {"-genvnone"});
  }
  if (mpi != Mpi::open_mpi) return;
  const std::initializer_list<std::string_view> mappings{"--map-by", "-map-by", "-N", "--npernode",
                                                         "-npernode"};
  if (context_.nodes > 1) add(mappings, {"--map-by", "ppr:" + per_node + ":node"});
  if (context_.in_allocation && !allows_several_at_once()) return;
  // Each mpirun takes the machine for its own, and would bind its ranks to the same first cores.
  add({"--bind-to", "-bind-to"}, {"--bind-to", "none"});
  add({"--oversubscribe", "-oversubscribe", "--nooversubscribe", "-nooversubscribe"},
      {"--oversubscribe"});
}

Command Launcher::launch(Command command, const fs::path& folder) const {
  const Strings rank{context_.script("").argv.front(), "--norc",
                     write_rank_script(folder, plan_, command)};
  command.env["SLURM_EXPORT_ENV"] = "ALL";  // For the srun that mpirun starts.
  // Its one daemon serves all of a node's ranks.
  if (kind_ == Kind::mpirun) command.env.erase("SRUN_CPUS_PER_TASK");
  command.argv = argv_;
  append(command.argv, rank);
  return command;
}

void Launcher::add(std::initializer_list<std::string_view> spellings, const Strings& option) {
  const auto is_spelling = [&](std::string_view word) {
    word = word.substr(0, word.find('='));
    // srun's short options may touch their values: -n4.
    return is_one_of(word, spellings) ||
           (kind_ == Kind::srun && is_one_of(word.substr(0, 2), spellings));
  };
  if (std::ranges::any_of(argv_, is_spelling)) return;
  argv_.insert(argv_.begin() + 1, option.begin(), option.end());
}

/// Both streams of a command; nothing if it is not there.
std::string Launcher::ask(Command shell_setup, const Strings& argv) const {
  shell_setup.argv.back() = shell_line(argv) + " 2>&1";
  return context_.ask(shell_setup).value_or("");
}

}  // namespace felloe::actions
