#include "base/process/env.hpp"

#include <pwd.h>
#include <sched.h>
#include <unistd.h>

#include "base/cgroup.hpp"
#include "base/file.hpp"
#include "base/text.hpp"

namespace felloe {
namespace {

bool is_executable(const std::string& path) {
  return ::access(path.c_str(), X_OK) == 0 && is_file(path);
}

std::vector<std::string> candidates(std::string_view name, const Environment& env) {
  if (contains(name, "/")) return {std::string(name)};
  std::vector<std::string> paths =
      split(get_env("PATH", env).value_or("/usr/local/bin:/usr/bin:/bin"), ':');
  for (std::string& path : paths) path.append("/").append(name);
  return paths;
}

}  // namespace

const Environment& inherited_environment() {
  static const Environment inherited = [] {
    Environment env;
    for (char** entry = environ; *entry != nullptr; ++entry) {
      if (const auto pair = split_once(*entry, '=')) env.emplace(pair->first, pair->second);
    }
    return env;
  }();
  return inherited;
}

std::optional<std::string> get_env(std::string_view name, const Environment& env) {
  const auto found = env.find(name);
  if (found == env.end() || found->second.empty()) return std::nullopt;
  return found->second;
}

void prepend_path(Environment& env, const std::string& name, std::string_view entry) {
  std::string& value = env[name];
  value = value.empty() ? std::string(entry) : std::string(entry) + ":" + value;
}

std::vector<fs::path> find_programs(std::string_view name, const Environment& env) {
  std::vector<fs::path> found;
  for (const std::string& path : candidates(name, env)) {
    if (is_executable(path)) found.emplace_back(path);
  }
  return found;
}

std::optional<fs::path> find_program(std::string_view name, const Environment& env) {
  const std::vector<std::string> paths = candidates(name, env);
  const auto found = std::ranges::find_if(paths, is_executable);
  if (found == paths.end()) return std::nullopt;
  return *found;
}

fs::path xdg_folder(std::string_view variable, std::string_view fallback) {
  if (const auto folder = get_env(variable); folder && folder->starts_with('/')) return *folder;
  if (const auto home = get_env("HOME")) return fs::path(*home) / fallback;
  const passwd* user = ::getpwuid(::getuid());
  return (user ? fs::path(user->pw_dir) : fs::temp_directory_path()) / fallback;
}

int usable_cpus() {
  cpu_set_t set;
  const int cpus = ::sched_getaffinity(0, sizeof set, &set) == 0
                       ? CPU_COUNT(&set)
                       : static_cast<int>(std::max(1L, ::sysconf(_SC_NPROCESSORS_ONLN)));
  static const std::optional<int> limit = Cgroups::own().cpu_limit();
  return std::min(cpus, limit.value_or(cpus));
}

}  // namespace felloe
