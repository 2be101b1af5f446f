#include <unistd.h>

#include "base/json.hpp"
#include "batch/slurm/slurm.hpp"

namespace felloe::batch::slurm {
namespace {

pipeline::Keys slurm_keys() {
  using enum pipeline::Type;
  return {
      {"partition", text, "--partition"},
      {"account", text, "--account"},
      {"qos", text, "--qos"},
      {"constraint", text, "--constraint"},
      {"exclusive", flag, "--exclusive"},
      pipeline::map_of("options", "Any option of sbatch; false leaves one out", {{}, define}),
      pipeline::from_zero("resubmits",
                          "Further submissions after a node's failure or a preemption"),
      {"max-queued", count, "How many of the run's jobs Slurm has at once"},
      {"max-pending", duration,
       "How long a job may wait in the queue; then it is cancelled, and fails"},
      {"poll", duration, "How often Slurm is asked; 5s by default"},
      {"patience", duration, "How long Slurm may go without answering; 30m by default"},
  };
}

void check(const pipeline::Job& job) {
  for (const Member& option : job.keys["slurm"]["options"].members()) {
    const std::string name = long_name(option.name);
    if (option.value == false || !is_one_of(name, {"array", "test-only", "wait", "wrap"})) continue;
    throw Error("felloe could not follow a job that has the option '{}', as in the step '{}'", name,
                job.step)
        .fix(name == "array" ? "make the jobs with `each`" : "remove it from slurm.options");
  }
}

std::string clusters_of(const pipeline::Job& job) {
  return option_of(job, "clusters", {"SLURM_CLUSTERS", "SBATCH_CLUSTERS"});
}

/// Whether an option can change on what a job runs. One that felloe does not know can.
bool chooses_hardware(std::string_view name) {
  return !starts_with_any(name, {"mail-", "mem", "time"}) &&
         !is_one_of(name, {"account", "begin", "comment", "deadline", "dependency", "error", "hold",
                           "job-name", "kill-on-invalid-dep", "nice", "no-requeue", "open-mode",
                           "output", "priority", "qos", "requeue", "signal", "wckey"});
}

int number(std::string_view variable, int fallback,
           const Environment& env = inherited_environment()) {
  return static_cast<int>(parse_int(get_env(variable, env).value_or("")).value_or(fallback));
}

class Slurm final : public BatchSystem {
 public:
  std::string_view name() const override { return "Slurm"; }
  const pipeline::BatchType& type() const override { return type_; }

  Strings command(const Request& request) const override { return sbatch_command(request); }

  Destination destination(const pipeline::Job& job) const override {
    Destination where{.user = std::to_string(::getuid()),
                      .has_choice = contains(option_of(job, "partition", {"SBATCH_PARTITION"}) +
                                                 option_of(job, "qos", {"SBATCH_QOS"}),
                                             ",")};
    if (Strings named = split(clusters_of(job), ','); !named.empty()) {
      where.clusters = std::move(named);
    }
    if (contains(where.clusters, "all")) {
      throw Error("felloe could not follow a job that may go to any cluster")
          .fix("name the clusters in slurm.options.clusters");
    }
    return where;
  }

  /// The srun of 22.05 and 23.02 does not inherit --cpus-per-task.
  Environment variables(const Request& request) const override {
    const std::string cpus = request.is_helper ? "" : option_of(request.job, "cpus-per-task", {});
    return cpus.empty() ? Environment() : Environment{{"SRUN_CPUS_PER_TASK", cpus}};
  }

  Submission submit(const Request& request, Environment env) override {
    return run_sbatch({command(request), request.cwd, std::move(env)});
  }
  std::vector<Status> queue(const Queue& queue) override { return run_squeue(queue); }
  std::vector<Status> history(const std::string& cluster, const Strings& ids) override {
    return run_sacct(cluster, ids);
  }
  void cancel(const std::string& cluster, Strings ids) override {
    run_scancel(cluster, std::move(ids));
  }
  std::optional<Failure> failure(const Status& status, std::string_view output) const override {
    return failure_of(status, output);
  }

  Allocation allocation(const Environment& env) const override {
    return {.id = get_env("SLURM_JOB_ID", env).value_or(""),
            .hosts = expand_hosts(get_env("SLURM_JOB_NODELIST", env).value_or("")),
            .partition = get_env("SLURM_JOB_PARTITION", env).value_or(""),
            .nodes = number("SLURM_JOB_NUM_NODES", 1, env),
            .cpus = number("SLURM_CPUS_ON_NODE", 1, env),
            .restarts = number("SLURM_RESTART_COUNT", 0, env)};
  }

  gpu::Devices devices(const pipeline::GpuDemand& demand, const Strings& declared) const override {
    // Without these Slurm gave it none, whatever the node has.
    if (!get_env("SLURM_JOB_GPUS") && !get_env("SLURM_GPUS_ON_NODE") && demand.min == 0) return {};
    // Slurm sets each vendor's variable to the same list, and AMD's runtime would apply both.
    Environment for_amd = inherited_environment();
    if (for_amd.contains("ROCR_VISIBLE_DEVICES")) {
      for_amd.erase("CUDA_VISIBLE_DEVICES");
      for_amd.erase("GPU_DEVICE_ORDINAL");
    }
    gpu::Devices devices = declared.empty() ? gpu::detect_devices() : gpu::Devices();
    if (declared.empty() && !contains(devices, gpu::Vendor::cuda, &gpu::Device::vendor)) {
      devices = gpu::detect_devices(for_amd);
    }
    if (devices.empty()) {
      // Slurm knows of devices that felloe cannot see.
      const auto count = number("SLURM_GPUS_ON_NODE", 0);
      std::string vendor =
          declared.empty() ? "cuda" : declared.front().substr(0, declared.front().find(':'));
      if (!demand.vendor.empty()) vendor = demand.vendor;
      if (count > 0) {
        devices = gpu::declare_devices({fmt::format("{}:{}", vendor, count)},
                                       vendor == "rocm" ? for_amd : inherited_environment());
      }
    }
    return devices;
  }

  Hardware hardware(const pipeline::Job& job) const override {
    const Value& slurm = job.keys["slurm"];
    Value options = Value::table();
    for (const Member& option : slurm["options"].members()) {
      const std::string name = long_name(option.name);
      if (chooses_hardware(name)) options.set(name, option.value);
    }
    // One partition's name stands for other GPUs on another cluster.
    std::string cluster = clusters_of(job);
    if (cluster.empty() && (job.spec.gpus.max > 0 || options_ask_for_gpus(job))) {
      cluster = local_cluster();
    }
    Hardware asked{to_json(Value::List{job.spec.gpus.vendor, job.spec.gpus.min > 0, cluster,
                                       slurm["partition"], slurm["constraint"], options})};
    for (const char* name :
         {"SBATCH_CONSTRAINT", "SBATCH_GPUS", "SBATCH_GPUS_PER_NODE", "SBATCH_GPUS_PER_SOCKET",
          "SBATCH_GPUS_PER_TASK", "SBATCH_GRES", "SBATCH_PARTITION"}) {
      if (const auto value = get_env(name)) asked.variables[name] = *value;
    }
    return asked;
  }

 private:
  const pipeline::BatchType type_{{.name = "slurm",
                                   .type = pipeline::Type::table,
                                   .help = "Run as a Slurm job; false: on this machine",
                                   .members = slurm_keys(),
                                   .shorthand = pipeline::Type::flag},
                                  check};
};

}  // namespace

BatchSystem& system() {
  static Slurm slurm;
  return slurm;
}

}  // namespace felloe::batch::slurm
