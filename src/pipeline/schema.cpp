#include "pipeline/schema.hpp"

namespace felloe::pipeline {
namespace {

using enum Type;

Keys gpu_keys() {
  return {
      {"vendor", text, "cuda, rocm or xpu; any one by default"},
      from_zero("min", "With fewer the job fails; 1 by default"),
      from_zero("max", "As many as it can use"),
  };
}

Keys container_keys() {
  return {
      late({"image", text, "The image; for Apptainer also a file or folder"}),
      {"engine", text, "podman, docker or apptainer; the first on PATH by default"},
      late({"mounts", texts, "SOURCE, SOURCE:/TARGET or SOURCE:/TARGET:ro"}),
      {"network", text, "none, host, or one of the engine's networks"},
      {"user", text, "root, or caller, which is the default"},
      {"shm-size", size, "The size of /dev/shm"},
      {"cap-add", texts, "Further capabilities"},
      late({"args", texts, "Further arguments for the engine"}),
  };
}

Keys toolkit_keys() {
  return {
      {"cuda", text, "The version of CUDA; it is installed if it is missing"},
      {"libraries", texts, "Further CUDA libraries, as conda-forge's packages"},
      {"rocm", text, "The version of ROCm, among those that are installed"},
      {"glibc", text, "The glibc to build against, such as 2.28"},
  };
}

/// What any step may set, whatever its action.
Keys common_keys() {
  const Keys extension{{"prepend", texts, "Folders for the front"},
                       {"append", texts, "Folders for the end"}};
  return Keys{
      {"default", flag, "Whether the step runs when none is named"},
      {"always", flag, "Whether it runs after a dependency has failed"},
      late({"inputs", texts, "Globs of files that enter the key"}),
      late(map_of("env", "Environment variables", {{}, variable, {}, extension})),
      {"inherit", texts, "Globs of felloe's own variables that are added to `env`"},
      {"secrets", texts, "Variables that are passed on, masked and never stored"},
      late({"cwd", text, "Where commands run"}),
      {"timeout", duration, "The limit for one attempt"},
      {"retry",
       table,
       "What to do after a failure",
       {
           {"attempts", count, "Attempts in all"},
           {"delays", durations, "The wait before each further attempt; the last one repeats"},
           late({"reset", script, "Runs before each further attempt"}),
       }},
      {"cpus", count, "The share of -j that a job takes"},
      from_zero("spare-cpus", "Take all of this machine's processors but so many"),
      {"memory", size, "The share of the machine's memory that a job takes"},
      {"lock", texts, "Jobs that name one lock never overlap"},
      {"export", text, "A folder to copy the outputs into"},
      {"nodes", count, "How many nodes a job takes on Slurm"},
      {.name = "gpus",
       .type = table,
       .help = "The GPUs that a job borrows, per node",
       .members = gpu_keys(),
       .shorthand = count},
      {"toolkit", table, "The compilers and libraries that a job gets", toolkit_keys()},
      {"modules", texts, "Environment modules to load first"},
      {.name = "container",
       .type = table,
       .help = "Run in a container; false: on the host",
       .members = container_keys(),
       .shorthand = flag},
  };
}

Keys step_keys(const Keys& of_job) {
  const Key when = map_of("when", "Conditions on axes and params", {{}, data});
  return of_job + Keys{
                      {"help", text, "What the step is for"},
                      {"each", names, "The axes that it makes jobs over"},
                      when,
                      {"override", tables, "Changes for some jobs", of_job + Keys{when}},
                  };
}

Keys param_keys() {
  return {
      {"default", data, "The value when none is given"},
      {"help", text, "What it is for"},
      {"choices", texts, "The values allowed"},
      {"type", text, "string, int, bool, path, list, table or ini"},
      {"env", texts, "Variables to take it from"},
      {"default-file", text, "A file that holds the default"},
      {"optional", flag, "Whether it may stay unset"},
      {"lazy", flag, "Whether only the jobs that use it require it"},
      {"flag", text, "How `felloe recipe` takes it: switch, value or words"},
      {"positional", text, "The step whose argument it is under `felloe recipe`"},
  };
}

Keys config_keys(const Keys& shared) {
  return {
      {"format", count, "The version of this format"},
      map_of("profiles", "Settings that --profile chooses", {{}, table, {}, shared}),
      {"options", table, "Defaults for the options of `felloe run`",
       Keys{
           {"jobs", count, "-j"},
           {"keep-going", flag, "-k"},
           {"profile", names, "--profile"},
           {"gpus", texts, "--gpus"},
           {"remote-cache", text, "--remote-cache"},
           {"remote-cache-mode", text, "--remote-cache-mode"},
           {"report-dir", text, "--report-dir"},
           {"on-finish", script, "Runs after the reports, however the run ended"},
           {"history", text, "The folder that keeps the values of test.metrics"},
           {"detach", flag, "--detach"},
           {"verbose", flag, "--verbose"},
       }},
  };
}

}  // namespace

Schema::Schema(std::vector<const ActionType*> action_types,
               std::vector<const BatchType*> batch_types)
    : actions(std::move(action_types)), batch_systems(std::move(batch_types)) {
  Keys shared = common_keys();
  Keys own{{"needs", names, "Steps that run first"},
           {"after", names, "Steps that run first if they run at all"}};
  for (const BatchType* system : batch_systems) shared.push_back(system->key);
  for (const ActionType* action : actions) {
    // [defaults] and profiles may hold a part of an action's table, but not a whole script.
    (action->key.type == table ? shared : own).push_back(late(action->key));
    placeholders.insert(action->placeholders.begin(), action->placeholders.end());
  }
  job.members = shared + own;
  config.members = config_keys(shared);
  file.members =
      config.members +
      Keys{
          {"help", text, "What the pipeline is for"},
          map_of("params", "Values that --set can change", {{}, table, {}, param_keys()}),
          map_of("axes", "The dimensions of the matrix", {{}, data}),
          {"exclude", data, "Combinations that make no job"},
          {"defaults", table, "Settings for every step", shared},
          map_of("steps", "The work", {{}, table, {}, step_keys(job.members)}),
      };
}

const ActionType* Schema::action(std::string_view name) const {
  const auto found =
      std::ranges::find(actions, name, [](const auto* one) { return one->key.name; });
  return found == actions.end() ? nullptr : *found;
}

Strings Schema::action_names() const {
  Strings all;
  for (const ActionType* one : actions) all.emplace_back(one->key.name);
  return all;
}

}  // namespace felloe::pipeline
