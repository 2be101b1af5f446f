#include "pipeline/keys.hpp"

namespace felloe::pipeline {

using enum Type;

Keys git_keys() {
  return {
      {"url", text, "The repository"},
      {"rev", text, "A commit, tag or branch; the default branch if there is none"},
      {"rev-file", text, "A file that holds one, unless `rev` is set"},
      {"submodules", flag, "Whether to check out submodules, nested ones too"},
      {"full-history", flag, "Whether .git also holds the files of earlier commits"},
      {"patches", texts, "Patch files or globs, applied in order"},
      {"replace",
       tables,
       "Text to replace, which must be there",
       {
           {"file", text, "Relative to the checkout"},
           {"from", text, "Plain text"},
           {"regex", text, "A regular expression"},
           {"to", text, "What each match becomes"},
       }},
      {"path", text, "A local checkout to take instead, uncommitted changes included"},
  };
}

Keys fetch_keys() {
  return {
      {"url", text, "An HTTP, HTTPS or file URL, or a path"},
      {"sha256", text, "What the file must hash to"},
      {"name", text, "The file's name in `out`; the URL's last part by default"},
      {"unpack", flag, "Whether to unpack it into `out`"},
      {.name = "strip", .type = count, .help = "Leading folders to drop when unpacking", .min = 0},
  };
}

}  // namespace felloe::pipeline
