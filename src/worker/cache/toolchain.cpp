#include "worker/cache/toolchain.hpp"

#include <array>

namespace felloe::worker {
namespace {

constexpr std::array usual_tools{"cc",      "c++",      "gcc",  "g++",   "clang",
                                 "clang++", "gfortran", "nvcc", "hipcc", "amdclang++",
                                 "icpx",    "as",       "ld"};
constexpr std::array compiler_variables{"CC", "CXX", "FC", "CUDACXX", "CUDAHOSTCXX", "HIPCXX"};

std::optional<fs::path> locate(const actions::Context& context, const std::string& name) {
  return find_program(contains(name, "/") ? (context.paths.cwd / name).native() : name,
                      context.env);
}

/// A script or a compiler cache stays the same when the compiler behind it changes.
bool is_wrapper(const fs::path& program) {
  std::string start(2, '\0');
  File::open(program).read_at(0, start);
  const std::string real_name = fs::canonical(program).filename();
  return start == "#!" || real_name.ends_with("ccache") || real_name == "distcc";
}

}  // namespace

std::shared_ptr<const Toolchain::Fingerprints> Toolchain::compilers(
    actions::Context& context, const actions::ActionInputs& inputs) {
  const bool thorough = inputs.builds;
  Strings names = inputs.compilers;
  for (const char* variable : compiler_variables) {
    for (std::string& word : words(get_env(variable, context.env).value_or(""))) {
      names.push_back(std::move(word));
    }
  }
  const std::string situation =
      fmt::format("{} {}\n{}\n{}", thorough, context.paths.cwd.native(),
                  get_env("PATH", context.env).value_or(""), join(names, " "));
  // Held throughout, so that jobs which start together do the work once.
  const std::scoped_lock lock(mutex_);
  if (const auto found = known_.find(situation); found != known_.end()) return found->second;
  append(names, usual_tools);
  Fingerprints fingerprints;
  for (const std::string& name : names) {
    std::string fingerprint = compiler(context, name, thorough);
    if (!fingerprint.empty()) fingerprints[name] = std::move(fingerprint);
  }
  return known_[situation] = std::make_shared<const Fingerprints>(std::move(fingerprints));
}

void Toolchain::forget() {
  const std::scoped_lock lock(mutex_);
  known_.clear();
}

std::string Toolchain::compiler(actions::Context& context, const std::string& name, bool thorough) {
  const auto path = locate(context, name);
  // One in the cache is keyed by its packages, and has the cache's path in its bytes.
  if (!path || is_within(path->native(), context.store->folder().native())) return {};
  Digest digest = memo_.digest(*path);
  if (!thorough && !is_wrapper(*path)) return digest;
  // A shim chooses by its folder.
  Command ask_version{{*path, "--version"},
                      is_folder(context.paths.cwd) ? context.paths.cwd : context.paths.project,
                      context.env};
  ask_version.env["LC_ALL"] = "C";
  const std::string version = context.ask(ask_version).value_or("");
  // clang says where it is installed.
  return Sha256()
      .field(digest)
      .field(replace_all(version, context.paths.project.native(), ""))
      .hex();
}

}  // namespace felloe::worker
