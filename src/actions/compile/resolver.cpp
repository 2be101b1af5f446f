#include "actions/compile/resolver.hpp"

#include "actions/compile/requirement_files.hpp"
#include "actions/compile/uv.hpp"

namespace felloe::actions {

Resolution Resolver::resolve(const Strings& arguments, const Value::List& preferred) const {
  // Requirements may hold credentials, so their file is private, and never outlives this call.
  const TempFolder folder(scratch);
  const fs::path list = folder.path() / "requirements.in";
  const fs::path answer = folder.path() / "pylock.toml";
  Command command{{require_uv(env), "pip", "compile", "--no-config", "--no-python-downloads",
                   "--quiet", "--output-file", answer, list},
                  context.paths.project,
                  env};
  command.keeps_umask = true;
  append(command.argv, python);
  command.env.emplace("UV_CACHE_DIR", uv_cache(*context.store));
  if (!has_usable_uv_cache(context)) command.env["UV_CACHE_DIR"] = folder.path() / "cache";
  configure_like_pip(command, pip_options);
  std::erase(command.argv, "--require-hashes");
  // uv takes a wheel in such a folder for the one of that name which it has seen before.
  for (const std::string& name :
       projects_in_link_folders(arguments, pip_options, context.paths.project)) {
    append(command.argv, {"--refresh-package", name});
  }
  const auto [lines, options] = as_requirement_file(arguments);
  append(command.argv, options);
  write_file(list, join(lines, "\n") + "\n");
  if (!preferred.empty()) write_file(answer, pylock_of(preferred));

  std::string said;
  const ExitStatus status =
      context.run(command, {}, {[&](std::string_view text) { said += text; }});
  if (status.ok()) return {read_pylock(answer, context.upstream_outs)};
  if (said.starts_with("error:")) said.erase(0, 6);
  return {.complaint = fmt::format("{:.600}", join(words(said), " ")),
          .is_impossible = contains(said, "No solution found")};
}

}  // namespace felloe::actions
