#include "pipeline/keys.hpp"

namespace felloe::pipeline {

using enum Type;

Keys git_keys() {
  return not_built_yet({"url", "rev", "rev-file", "submodules", "patches", "replace", "path"});
}

Keys fetch_keys() { return not_built_yet({"url", "sha256", "unpack"}); }

}  // namespace felloe::pipeline
