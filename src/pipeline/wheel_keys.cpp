#include "pipeline/keys.hpp"

namespace felloe::pipeline {

using enum Type;

Keys wheel_keys() {
  return build_keys() +
         Keys{
             {"python", text, "A version such as 3.12, or an interpreter"},
             {"install", texts, "Requirements and wheels for the build environment"},
             {"isolation", flag,
              "Whether the interpreter's own packages are hidden from the build"},
             {"command", script, "Builds instead of pip, and leaves wheels in `out`"},
             {"name", text, "A new project name"},
             {"version", text, "A new version"},
             {"local-version", text, "The part of the version after +"},
             {"repair", flag, "Whether to graft libraries and set the platform tag"},
             {"plat", text, "The platform tag to repair for"},
             {"exclude", texts, "Libraries that are not grafted"},
             {"exclude-all", flag, "Graft nothing: only check and retag"},
             {"provided-by", texts, "Wheels or installed projects whose libraries are not grafted"},
             {"add", data, "Libraries, programs and folders to place in the wheel"},
             {"archs", texts, "GPU architectures that the wheels must have code for"},
             {"prune", flag, "Whether to drop the device code for other architectures"},
             {"allow", texts, "Rules of the check whose errors count as warnings"},
             {"fast", flag, "Compress grafts quickly, at a few percent of size"},
             {"max-size", size, "A larger wheel fails"},
         } +
         not_built_yet({"jax-plugin"});
}

}  // namespace felloe::pipeline
