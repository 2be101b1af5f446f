#include "python/interpreter.hpp"

#include <cstring>
#include <set>

#include "base/glob.hpp"
#include "base/json.hpp"

namespace felloe::python {
namespace {

constexpr std::string_view probe_script = R"(
import glob, importlib.util, json, os, sys, sysconfig
config = sysconfig.get_config_var
ensurepip = importlib.util.find_spec("ensurepip")
own = [os.path.join(os.path.dirname(ensurepip.origin), "_bundled")] if ensurepip else []
folders = [folder for folder in [config("WHEEL_PKG_DIR")] + own if folder and os.path.isdir(folder)]
names = ["pip", "setuptools"] if sys.version_info < (3, 12) else ["pip"]
seeds = [sorted(glob.glob(glob.escape(folder) + "/%s-*.whl" % name)) for folder in folders[:1] for name in names]
print(json.dumps({
    "path": sys.executable,
    "version": "%d.%d.%d" % sys.version_info[:3] + ("t" if config("Py_GIL_DISABLED") else ""),
    "identity": "%s %s" % (sys.version, config("SOABI")),
    "sites": [path for path in sys.path if path.endswith("-packages")],
    "headers": os.path.exists(os.path.join(sysconfig.get_path("include"), "Python.h")),
    "venv": ensurepip is not None,
    "seeds": [found[-1] for found in seeds] if all(seeds) else [],
    "cpython": sys.implementation.name == "cpython",
}))
)";

std::optional<Interpreter> probe(const fs::path& program, bool only_cpython, const Environment& env,
                                 const Ask& ask) {
  const auto answer = ask({{program, "-I", "-c", std::string(probe_script)}, {}, env});
  if (!answer || !contains(*answer, R"({"path")")) return std::nullopt;
  const Value found =
      parse_json(lines(std::string_view(*answer).substr(answer->find(R"({"path")"))).front());
  if (only_cpython && found["cpython"] != true) return std::nullopt;
  return Interpreter{found["path"].string(),     found["version"].string(),
                     found["identity"].string(), found["sites"].strings(),
                     found["headers"].boolean(), found["venv"].boolean(),
                     found["seeds"].strings()};
}

std::string_view without_t(std::string_view version) {
  return version.substr(0, version.find('t'));
}

bool has_version(const Interpreter& interpreter, std::string_view wanted) {
  return (wanted == "3" || interpreter.version.ends_with('t') == wanted.ends_with('t')) &&
         fmt::format("{}.", without_t(interpreter.version))
             .starts_with(fmt::format("{}.", without_t(wanted)));
}

/// The programs called `name`, which may be a glob: where manylinux images, PATH, pyenv and uv keep
/// them.
Strings candidates(const std::string& name, const Environment& env) {
  Strings all;
  const auto add = [&](const fs::path& root, const std::string& pattern) {
    Strings found = expand_glob(root, pattern, is_hidden);
    std::erase_if(found, [](const fs::path& path) {
      return contains(path.filename().native(), "-") || !is_file(path);  // python3.12-config
    });
    // Newest first.
    std::ranges::sort(
        found, [](const auto& a, const auto& b) { return ::strverscmp(a.c_str(), b.c_str()) > 0; });
    append(all, found);
  };
  const fs::path home = get_env("HOME", env).value_or("/nonexistent");
  const fs::path data = get_env("XDG_DATA_HOME", env).value_or(home / ".local/share");
  if (name != "python3") add("/opt/python", "*/bin/" + name);
  for (const std::string& folder : split(get_env("PATH", env).value_or(""), ':')) {
    add(fs::absolute(folder), name);
  }
  if (name == "python3") add("/opt/python", "*/bin/" + name);
  add(get_env("PYENV_ROOT", env).value_or(home / ".pyenv"), "versions/*/bin/" + name);
  add(get_env("UV_PYTHON_INSTALL_DIR", env).value_or(data / "uv/python"), "*/bin/" + name);
  return all;
}

std::optional<Interpreter> find_version(const std::string& version, const Environment& env,
                                        const Ask& ask) {
  Strings numbers = split(without_t(version), '.');
  numbers.resize(std::min<std::size_t>(numbers.size(), 2));
  const std::string name = "python" + join(numbers, ".") + (version.ends_with('t') ? "t" : "");
  Strings programs = candidates(name, env);
  for (const fs::path& program : find_programs("python3", env)) programs.push_back(program);
  std::optional<Interpreter> incomplete;
  for (const std::string& program : programs) {
    auto found = probe(program, true, env, ask);
    if (!found || !has_version(*found, version)) continue;
    if (found->has_headers && found->has_venv) return found;
    if (!incomplete || found->has_venv) incomplete = std::move(found);
  }
  return incomplete;
}

}  // namespace

std::string Interpreter::short_version() const {
  return version.substr(0, version.rfind('.')) + (version.ends_with('t') ? "t" : "");
}

int Interpreter::minor() const {
  return static_cast<int>(parse_int(split(version, '.').at(1)).value_or(0));
}

std::optional<std::string> as_version(std::string wanted) {
  if (wanted.starts_with("cp3") && wanted.size() > 3) wanted = "3." + wanted.substr(3);
  const std::size_t other = wanted.find_first_not_of("0123456789.");
  const bool fits = other != 0 && (other == std::string::npos || wanted.substr(other) == "t");
  return fits && !wanted.empty() ? std::optional(wanted) : std::nullopt;
}

std::optional<Interpreter> look_for_interpreter(const std::string& wanted, const fs::path& project,
                                                const Environment& env, const Ask& ask) {
  std::optional<Interpreter> found;
  if (const auto version = as_version(wanted)) {
    found = find_version(*version, env, ask);
  } else if (const auto program =
                 find_program(contains(wanted, "/") ? (project / wanted).string() : wanted, env)) {
    found = probe(*program, false, env, ask);
  }
  if (found && !found->has_venv) {
    throw Error("{} cannot make virtual environments", found->path.string())
        .fix("install its venv module: on Debian, the package python3-venv");
  }
  return found;
}

Error not_found(const std::string& wanted, const Environment& env, const Ask& ask) {
  const Strings versions = collect(find_interpreters(env, ask), &Interpreter::short_version);
  return Error("Python {} was not found", wanted)
      .note("looked in /opt/python, on PATH, and among pyenv's and uv's; found " +
            (versions.empty() ? "none" : join(versions, ", ")))
      .fix("install it, or give the interpreter's path");
}

Interpreter find_interpreter(const std::string& wanted, const fs::path& project,
                             const Environment& env, const Ask& ask) {
  if (auto found = look_for_interpreter(wanted, project, env, ask)) return *found;
  throw not_found(wanted, env, ask);
}

std::vector<Interpreter> find_interpreters(const Environment& env, const Ask& ask,
                                           const std::function<bool(const Interpreter&)>& enough) {
  Strings programs = candidates("python3.[0-9]*", env);
  if (const auto usual = find_program("python3", env)) programs.insert(programs.begin(), *usual);
  std::vector<Interpreter> all;
  std::set<std::string> seen;
  for (const std::string& program : programs) {
    if (seen.contains(fs::path(program).filename())) continue;
    auto found = probe(program, true, env, ask);
    if (!found || !seen.insert("python" + found->short_version()).second) continue;
    all.push_back(std::move(*found));
    if (enough && enough(all.back())) break;
  }
  return all;
}

}  // namespace felloe::python
