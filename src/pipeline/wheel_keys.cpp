#include "pipeline/keys.hpp"

namespace felloe::pipeline {

using enum Type;

Keys wheel_keys() {
  const Keys jax_plugin{
      {"platform", text, "The name that JAX knows it by, such as rocm"},
      {"library", text, "A file, or a member of the built wheel"},
      {"major", count, "The toolkit's major version, which names the module and its companion"},
      {"module", text, "The loader's name under jax_plugins"},
      {"companion", text, "The module with its custom calls; empty for none"},
      {.name = "priority",
       .type = count,
       .help = "JAX's default platform has the highest",
       .min = -1000},
      map_of("options", "For the plugin's client", {{}, define}),
  };
  return build_keys() +
         Keys{
             {"python", text, "A version such as 3.12, or an interpreter"},
             {"torch", text, "The torch to build with: a version, a requirement or `installed`"},
             {"config-settings", texts, "KEY=VALUE items for the build backend"},
             {"install", texts, "Requirements and wheels for the build environment"},
             {"isolation", flag,
              "Whether the interpreter's own packages are hidden from the build"},
             {"command", script, "Builds instead of the backend, and leaves wheels in `out`"},
             {"name", text, "A new project name"},
             {"version", text, "A new version"},
             {"local-version", text, "The part of the version after +"},
             {"repair", flag, "Whether to graft libraries and set the platform tag"},
             {"plat", text, "The platform tag to repair for"},
             {"exclude", texts, "Libraries that are not grafted"},
             {"exclude-all", flag, "Graft nothing: only check and retag"},
             {"provided-by", texts, "Wheels or installed projects whose libraries are not grafted"},
             {"add",
              tables,
              "Libraries, programs and folders to place in the wheel",
              {
                  {"from", texts, "Paths, or the bare names of libraries to search for"},
                  {"to", text, "A path in the wheel; a folder if it ends in a slash"},
                  {"search", texts, "Folders to look in first for a bare name"},
                  {"optional", flag, "Whether to go without what is not found"},
              }},
             {"archs", texts, "GPU architectures to build for, and to check the wheels for"},
             {"prune", flag, "Whether to drop the device code for other architectures"},
             {"allow", texts, "Rules of the check whose errors count as warnings"},
             {"fast", flag, "Compress grafts quickly, at a few percent of size"},
             {"max-size", size, "A larger wheel fails"},
             {"jax-plugin", table, "Package a PJRT library as a plugin for JAX", jax_plugin},
         };
}

}  // namespace felloe::pipeline
