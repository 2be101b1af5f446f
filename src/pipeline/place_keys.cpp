#include "pipeline/keys.hpp"

namespace felloe::pipeline {

using enum Type;

Keys gpu_keys() {
  return {
      {"vendor", text, "cuda, rocm or xpu; any one by default"},
      {.name = "min", .type = count, .help = "With fewer the job fails; 1 by default", .min = 0},
      {.name = "max", .type = count, .help = "As many as it can use", .min = 0},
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

Keys slurm_keys() {
  return {
      {"partition", text, "--partition"},
      {"account", text, "--account"},
      {"qos", text, "--qos"},
      {"constraint", text, "--constraint"},
      {"exclusive", flag, "--exclusive"},
      map_of("options", "Any option of sbatch; false leaves one out", {{}, define}),
      {.name = "resubmits",
       .type = count,
       .help = "Further submissions after a node's failure or a preemption",
       .min = 0},
      {"max-queued", count, "How many of the run's jobs Slurm has at once"},
      {"poll", duration, "How often Slurm is asked; 5s by default"},
      {"patience", duration, "How long Slurm may go without answering; 30m by default"},
  };
}

Keys image_keys() {
  return {
      {"context", text, "The folder to build from; the pipeline file's by default"},
      {"dockerfile", text, "By default the context's Dockerfile or Containerfile"},
      map_of("add", "Folders of the context, and what they hold instead", {{}, texts}),
      {"target", text, "The stage to build"},
      map_of("args", "Build arguments", {{}, text}),
      map_of("labels", "Labels, beside felloe's own", {{}, text}),
      {"tags", texts, "Names for the image"},
      {"network", text, "The network of RUN instructions"},
      {"push", flag, "Whether to push every tag"},
  };
}

}  // namespace felloe::pipeline
