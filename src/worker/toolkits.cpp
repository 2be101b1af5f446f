#include "worker/toolkits.hpp"

#include <set>

#include "actions/compile/uv.hpp"
#include "python/supplies.hpp"
#include "toolkit/cuda.hpp"
#include "toolkit/gcc.hpp"
#include "toolkit/toolkit.hpp"
#include "worker/container/images.hpp"

namespace felloe::worker {
namespace {

using toolkit::Installation;
using toolkit::Supply;

Ask ask_in(JobContext& context) {
  return [&context](const Command& command) { return context.ask(command); };
}

const Value& pins_of(const JobContext& context, const std::string& name) {
  return context.job->pins["toolkits"][name];
}

/// The ways to an installation that this machine has the programs for, the best first.
std::vector<Supply> supplies_of(const JobContext& context, const std::string& name) {
  const store::Store& store = context.workspace.store;
  const Value& keys = context.job->keys["toolkit"];
  const bool has_micromamba = toolkit::find_micromamba().has_value();
  if (!name.starts_with(python::supply_name(""))) {
    if (has_micromamba) {
      return {name.starts_with("cuda") ? toolkit::cuda_supply(keys, store)
                                       : toolkit::gcc_supply(keys, store)};
    }
    throw Error("{} has to be installed, and micromamba was not found", name)
        .fix(std::string(toolkit::how_to_get_micromamba));
  }
  const std::string version = name.substr(python::supply_name("").size());
  std::vector<Supply> supplies;
  if (has_micromamba) supplies.push_back(python::conda_supply(version, store));
  if (const auto uv = actions::find_uv(inherited_environment())) {
    supplies.push_back(python::uv_supply(version, *uv));
  }
  if (!supplies.empty()) return supplies;
  throw Error("neither uv nor micromamba was found")
      .fix(fmt::format("run `pip install uv`, or {}", toolkit::how_to_get_micromamba));
}

/// It gets felloe's own variables, and is no part of what the job uses or of its time.
void run_installer(JobContext& context, const Command& command) {
  context.log("$ " + shell_line(command.argv) + "\n");
  std::string said;
  const ExitStatus status = context.workspace.host.run(
      command, {.output = {.sink = [&](std::string_view bytes) { said += bytes; }}});
  context.log(said);
  if (status.ok()) return;
  // micromamba tells of its plans first.
  const std::size_t complaint = std::min(said.find("\nerror "), said.find("\ncritical "));
  if (complaint != std::string::npos) said.erase(0, complaint);
  throw Error("{} {}", file_name_of(command.argv.front()), status.describe())
      .note(fmt::format("{:.600}", join(words(said), " ")));
}

std::optional<Installation> find_installed(JobContext& context, const std::string& name) {
  const store::Store& store = context.workspace.store;
  // A run that has used nothing leaves the cache's size alone.
  store::FoldersInUse briefly(store);
  const toolkit::Installations cache{
      store, context.slot.only_looks ? briefly : context.workspace.folders_in_use};
  return cache.find(name, pins_of(context, name));
}

Installation install(JobContext& context, const std::string& name) {
  const toolkit::Installations cache{context.workspace.store, context.workspace.folders_in_use};
  std::vector<Diagnostic> faults;
  for (const Supply& supply : supplies_of(context, name)) {
    context.log(fmt::format("--- installing {} into the cache\n", name));
    try {
      Installation made =
          cache.install(supply, pins_of(context, name),
                        [&](const Command& command) { run_installer(context, command); });
      if (context.deadline()) context.start_clock();
      return made;
    } catch (const Error& error) {
      faults.push_back(error.first());
      faults.back().notes.push_back("while installing " + name);
    }
  }
  if (context.in_allocation) {
    faults.back().notes.emplace_back(
        "the submitting host installs what it lacks itself, into a cache that nodes have to share");
  }
  throw Error(std::move(faults));
}

/// Sets the variables by which builds find a toolkit.
class Giver {
 public:
  explicit Giver(JobContext& context) : context_(context) {}

  JobToolkits give(bool tolerant) && {
    if (!keys_["rocm"].is_null()) give_rocm(tolerant);
    const auto cuda = keys_["cuda"].is_null() ? std::nullopt : give_cuda();
    if (!keys_["glibc"].is_null() || (cuda && !give_own_compiler(*cuda))) give_gcc();
    return std::move(given_);
  }

 private:
  void set(const std::string& name, const std::string& value) {
    env_[name] = value;
    given_.replaced_variables.push_back(name);
  }

  /// For the inherited variables that would lead to another toolkit.
  void unset(const Strings& names) {
    for (const std::string& name : names) {
      if (step_sets(name)) continue;
      env_.erase(name);
      given_.replaced_variables.push_back(name);
    }
  }

  /// Debian's packages are in /usr, whose folders are searched anyway, and late.
  void put_first(const std::string& name, const fs::path& folder) {
    if (folder.parent_path() != "/usr") prepend_path(env_, name, folder.native());
  }

  bool step_sets(std::string_view name) const { return !context_.keys["env"][name].is_null(); }

  std::optional<fs::path> from_cache(const std::string& title, const std::string& name) {
    try {
      const Installation found = installation(context_, name);
      given_.identities.emplace_back(title, found.identity());
      given_.facts.set(name, Value::table({{"packages", found.packages}}));
      return found.folder;
    } catch (const Error& error) {
      if (error.first().rule != not_set_up) throw;
      given_.identities.emplace_back(title, name + ", yet to be installed");
      return std::nullopt;
    }
  }

  fs::path from_machine(const std::string& title, const toolkit::Toolkit& found) {
    given_.identities.emplace_back(title, found.version);
    given_.facts.set(fmt::format("{}-{}", gpu::vendor_name(found.vendor), found.version),
                     Value::table({{"version", found.version}, {"path", found.path}}));
    return found.path;
  }

  void give_rocm(bool tolerant) {
    const std::string& version = keys_["rocm"].string();
    const auto matching = toolkit::matching_toolkits(env_, gpu::Vendor::rocm, version);
    if (matching.empty()) {
      // The nodes may have it.
      if (tolerant || (context_.job->is_batch() && !context_.in_allocation)) return;
      const auto all = toolkit::matching_toolkits(env_, gpu::Vendor::rocm, "");
      const Strings others =
          collect(all, [](const auto& one) { return one.version + " in " + one.path.string(); });
      throw Error("ROCm {} is not installed", version)
          .note("looked at ROCM_PATH, at the hipcc on PATH and in /opt; found " +
                (others.empty() ? "none" : join(others, ", ")))
          .fix(
              "install it beside the others, as "
              "https://rocm.docs.amd.com/projects/install-on-linux/ describes, load its module, "
              "or set container.image to one of AMD's rocm/dev-* images");
    }
    const fs::path root = from_machine("the ROCm toolkit", matching.front());
    for (const char* name : {"ROCM_PATH", "ROCM_HOME", "HIP_PATH"}) set(name, root);
    unset({"HIPCXX", "HIP_CLANG_PATH", "HIP_DEVICE_LIB_PATH"});
    put_first("PATH", root / "bin");
    put_first("LD_LIBRARY_PATH", root / "lib");
    prepend_path(env_, "CMAKE_PREFIX_PATH", root.native());
  }

  std::optional<fs::path> give_cuda() {
    const std::string title = "the CUDA toolkit";
    const std::string name = toolkit::cuda_set(keys_).name;
    auto matching = toolkit::matching_toolkits(env_, gpu::Vendor::cuda, keys_["cuda"].string());
    std::erase_if(matching, [&](const toolkit::Toolkit& one) {
      return !pins_of(context_, name).is_null() || !keys_["libraries"].items().empty() ||
             !is_file(one.path / "bin/nvcc") ||
             (context_.job->spec.action.includes_gpu_libraries &&
              !toolkit::has_library_headers(one.path));
    });
    auto root = matching.empty() ? from_cache(title, name) : from_machine(title, matching.front());
    if (!root) return root;
    for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CUDAToolkit_ROOT"}) {
      set(variable, *root);
    }
    if (!step_sets("CUDACXX")) set("CUDACXX", *root / "bin/nvcc");
    put_first("PATH", *root / "bin");
    put_first("LD_LIBRARY_PATH", *root / (is_folder(*root / "lib64") ? "lib64" : "lib"));
    return root;
  }

  /// False if nvcc would refuse one of the compilers that a build may hand to it.
  bool give_own_compiler(const fs::path& cuda) {
    const auto accepts = [&](const std::string& compiler) {
      return toolkit::accepts_compiler(cuda, compiler, env_, ask_in(context_));
    };
    const std::string cxx = get_env("CXX", env_).value_or("g++");
    const std::string host = get_env("CUDAHOSTCXX", env_).value_or(cxx);
    const std::set<std::string> all{cxx, host, get_env("CC", env_).value_or(cxx)};
    const bool is_named = step_sets("CC") || step_sets("CXX") || step_sets("CUDAHOSTCXX");
    if (!is_named && !std::ranges::all_of(all, accepts)) return false;
    // By itself nvcc takes gcc. It takes no launcher before a compiler.
    if (host != "g++" && find_program(host, env_) && accepts(host)) {
      env_.emplace("CUDAHOSTCXX", host);
      env_.emplace("NVCC_CCBIN", host);
    }
    return true;
  }

  void give_gcc() {
    const auto root = from_cache("the host compiler", toolkit::compiler_set(keys_).name);
    if (!root) return;
    const toolkit::Gcc gcc(*root);
    for (const auto& [name, program] :
         {std::pair{"CC", "gcc"}, {"CXX", "g++"}, {"CUDAHOSTCXX", "g++"}}) {
      if (!step_sets(name)) set(name, gcc.programs / program);
    }
    unset({"NVCC_CCBIN", "LDSHARED", "LDCXXSHARED", "LD"});
    put_first("PATH", gcc.programs);
    put_first("LD_LIBRARY_PATH", gcc.runtimes);
    put_first("CMAKE_INCLUDE_PATH", gcc.sysroot / "usr/include");
    put_first("CMAKE_LIBRARY_PATH", gcc.sysroot / "usr/lib64");
  }

  JobContext& context_;
  Environment& env_ = context_.env;
  const Value& keys_ = context_.job->keys["toolkit"];
  JobToolkits given_;
};

}  // namespace

JobToolkits give_toolkits(JobContext& context, bool tolerant) {
  // The other actions only drive git, a download or the container engine.
  if (context.job->spec.action.place != pipeline::ActionTraits::Place::anywhere) return {};
  return Giver(context).give(tolerant);
}

python::Interpreter find_or_install_python(JobContext& context, const std::string& wanted) {
  const fs::path& project = context.paths.project;
  const Ask ask = ask_in(context);
  if (auto found = python::look_for_interpreter(wanted, project, context.env, ask)) return *found;
  std::vector<Diagnostic> faults;
  try {
    if (const auto version = python::as_version(wanted)) {
      const fs::path program =
          installation(context, python::supply_name(*version)).folder / "bin/python3";
      if (auto found = python::look_for_interpreter(program, project, context.env, ask)) {
        return *found;
      }
      throw Error("{} does not run here", program.string());
    }
  } catch (const Error& error) {
    if (is_one_of(error.first().rule, {not_set_up, not_lent})) throw;
    faults = error.diagnostics();
  }
  faults.insert(faults.begin(), python::not_found(wanted, context.env, ask).first());
  throw Error(std::move(faults));
}

void install_in_case(JobContext& context) {
  const pipeline::Job& job = *context.job;
  try {
    if (job.spec.in_container) {
      for (const auto& set : toolkit::package_sets(job.keys["toolkit"])) {
        installation(context, set.name);
      }
    } else if (python::as_version(job.spec.action.python)) {
      context.find_python(job.spec.action.python);
    }
  } catch (const Error& error) {
    context.log(render(error.diagnostics().back(), Severity::warning));
  }
}

Value installations_at_hand(JobContext& context) {
  Strings names =
      collect(toolkit::package_sets(context.job->keys["toolkit"]), &toolkit::PackageSet::name);
  if (const auto version = python::as_version(context.job->spec.action.python)) {
    names.push_back(python::supply_name(*version));
  }
  Value all = Value::table();
  for (const std::string& name : names) {
    if (const auto found = find_installed(context, name)) all.set(name, found->to_value());
  }
  return all;
}

Installation installation(JobContext& context, const std::string& name) {
  if (const auto& lent = context.slot.lent_toolkits) {
    if (!(*lent)[name].is_null()) return Installation::from_value((*lent)[name]);
    throw Error("the image lacks {}", name).rule(std::string(not_lent)).hint(name);
  }
  if (auto found = find_installed(context, name)) return *found;
  if (context.slot.only_looks) {
    throw Error("{} has to be installed first", name).rule(std::string(not_set_up));
  }
  return install(context, name);
}

}  // namespace felloe::worker
