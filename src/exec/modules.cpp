#include "exec/modules.hpp"

#include "base/error.hpp"
#include "base/process/process.hpp"

namespace felloe::exec {

namespace {

Environment after(const char* verb, const Strings& names, const Environment& env) {
  constexpr int no_module_system = 97;
  const char* script =
#include "load_modules.sh.inc"
      ;
  Command command{
      {find_program("bash").value_or("/bin/bash"), "--norc", "-c", script, "modules", verb},
      {},
      env};
  append(command.argv, names);
  const Captured answer = capture(command, {}, deadline_after(std::chrono::minutes(5)));
  if (answer.status.code == no_module_system) {
    throw Error("cannot load {}: there is no `module` command here", join(names, ", "))
        .fix("install Lmod or Environment Modules, or set MODULESHOME");
  }
  if (!answer.status.ok()) {
    const Strings shells = split(get_env("LOADEDMODULES", env).value_or(""), ':');
    throw Error("`module {} {}` failed", verb, shell_line(names))
        .note(fmt::format("{:.400}", join(words(answer.errors), " ")))
        .fix(shells.empty() ? "see `module avail`"
                            : fmt::format("see `module avail`. The step does not get this shell's "
                                          "modules, so name in `modules` those that it needs of {}",
                                          join(shells, ", ")));
  }
  Environment loaded;
  for (const std::string& entry : split(answer.output, '\0')) {
    if (const auto pair = split_once(entry, '=')) loaded.emplace(pair->first, pair->second);
  }
  // The shell's own, and felloe's mark on it.
  for (const char* name : {"_", "SHLVL", "PWD", "OLDPWD", "FELLOE_PROCESS_TAG"}) loaded.erase(name);
  return loaded;
}

}  // namespace

Environment load_modules(const Strings& names, const Environment& env) {
  return after("load", names, env);
}

Environment unload_modules(const Strings& names, const Environment& env) {
  return get_env("LOADEDMODULES", env) ? after("unload", names, env) : env;
}

}  // namespace felloe::exec
