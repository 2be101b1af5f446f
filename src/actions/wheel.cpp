#include <algorithm>

#include "actions/action.hpp"
#include "actions/build.hpp"
#include "actions/finish_wheel.hpp"
#include "actions/jax_plugin.hpp"
#include "actions/venv.hpp"
#include "pipeline/document.hpp"

namespace felloe::actions {
namespace {

/// The [build-system] of a project, with the defaults of PEP 517 and 518.
struct BuildSystem {
  Strings requirements{"setuptools", "wheel"};
  std::string backend = "setuptools";
};

BuildSystem read_build_system(const fs::path& project) {
  BuildSystem system;
  if (!is_file(project / "pyproject.toml")) return system;
  const Value table = pipeline::read_document(project / "pyproject.toml").literal()["build-system"];
  if (!table["requires"].is_null()) system.requirements = table["requires"].strings();
  system.backend = table["build-backend"].string_or(system.backend);
  return system;
}

class Wheel final : public Action {
 public:
  explicit Wheel(Context& context)
      : context_(context), settings_(context.settings), venv_(context) {}

  Ingredients prepare() override {
    Ingredients ingredients{.source = source_of(context_),
                            .programs = programs_of(context_.job->settings()["command"]),
                            .builds = true};
    const fs::path project = project_in(context_, ingredients.source->folder);
    if (!has_command() && !is_file(project / "pyproject.toml") && !is_file(project / "setup.py")) {
      throw Error("there is no pyproject.toml or setup.py in {}", project.string())
          .fix("set wheel.source or wheel.subdir, or build with wheel.command");
    }
    system_ = read_build_system(project);
    venv_.prepare(ingredients);
    prepare_jax_plugin(context_, ingredients);
    prepare_finish(context_, ingredients);
    if (!isolated()) note_installed_packages(ingredients);
    return ingredients;
  }

  Product run() override {
    venv_.create(own_requirements(), [&] {
      if (!isolated()) share_installed_packages();
    });
    context_.require(has_command() ? "wheel.command" : "the build", build_command());
    return finish_wheels(context_, add_jax_plugin(context_, take_built_wheels()), venv_.python());
  }

  std::vector<Command> commands() const override {
    std::vector<Command> steps = venv_.commands(own_requirements());
    steps.push_back(build_command());
    return steps;
  }

  Command surroundings() const override { return build_command(); }

 private:
  bool has_command() const { return !settings_["command"].is_null(); }
  bool isolated() const { return settings_["isolation"].boolean_or(true); }
  /// pip's own isolation would hide what `install` adds.
  bool pip_isolates() const { return isolated() && settings_["install"].items().empty(); }
  fs::path built_folder() const { return context_.paths.build / "built"; }

  /// What pip would have installed, had it isolated the build.
  Strings own_requirements() const {
    if (!isolated() || pip_isolates() || has_command()) return {};
    Strings requirements = system_.requirements;
    // setuptools before 70.1 asks for this through a hook, which pip calls only when it isolates.
    if (system_.backend.starts_with("setuptools")) requirements.emplace_back("wheel");
    return requirements;
  }

  Command build_command() const {
    Command command = context_.script(settings_["command"].string_or(""));
    if (!has_command()) {
      command.argv = {venv_.python(), "-I",        "-m",          "pip",         "wheel",
                      "--verbose",    "--no-deps", "--wheel-dir", built_folder()};
      // An old pip would run a lone setup.py itself, without `wheel`.
      command.argv.emplace_back("--use-pep517");
      if (!pip_isolates()) command.argv.emplace_back("--no-build-isolation");
      command.argv.push_back(project_in(context_, context_.paths.work));
    }
    if (context_.job->keys["cwd"].is_null()) {
      command.cwd = project_in(context_, context_.paths.work);
    }
    command.env = venv_.activate(build_environment(context_));
    // For setuptools, CFLAGS would replace the interpreter's own flags, and with them -O2.
    const Strings variables = system_.backend.starts_with("setuptools")
                                  ? Strings{"CPPFLAGS"}
                                  : Strings{"CFLAGS", "CXXFLAGS", "HIPFLAGS"};
    for (const std::string& name : variables) {
      append_flags(command.env, name,
                   prefix_map_flags(context_.paths.project, context_.paths.work));
    }
    return command;
  }

  void note_installed_packages(Ingredients& ingredients) const {
    for (const std::string& site : venv_.interpreter().site_folders) {
      for (const std::string& name : list_folder(site)) {
        if (!name.ends_with("-info")) continue;
        const std::string record =
            read_file_if_exists(fs::path(site) / name / "RECORD").value_or("");
        ingredients.facts.emplace_back("package " + name, sha256(record));
      }
    }
  }

  /// venv's --system-site-packages would miss them if the interpreter is itself in a venv.
  void share_installed_packages() const {
    std::string text;
    for (const std::string& site : venv_.interpreter().site_folders) {
      text += fmt::format("import os, site; site.addsitedir(os.fsdecode(bytes.fromhex('{}')))\n",
                          to_hex(site));
    }
    write_file(venv_.site_folder() / "felloe_shared.pth", text);
    // Before 3.12, venv brings an old setuptools that would hide the interpreter's own.
    for (const std::string& name : list_folder(venv_.site_folder())) {
      const bool is_setuptools =
          name.starts_with("setuptools") || name == "pkg_resources" || contains(name, "distutils");
      const auto has_own = [](const std::string& site) { return is_folder(site + "/setuptools"); };
      if (is_setuptools && std::ranges::any_of(venv_.interpreter().site_folders, has_own)) {
        remove_tree(venv_.site_folder() / name);
      }
    }
  }

  std::vector<fs::path> take_built_wheels() const {
    make_folders(built_folder());
    for (const std::string& name : list_folder(context_.paths.out)) {
      if (name.ends_with(".whl")) fs::rename(context_.paths.out / name, built_folder() / name);
    }
    std::vector<fs::path> wheels;
    for (const std::string& name : list_folder(built_folder())) {
      wheels.push_back(built_folder() / name);
    }
    if (wheels.empty()) {
      throw Error("the build left no wheel")
          .fix("let wheel.command write its wheels into {{ out }}");
    }
    return wheels;
  }

  Context& context_;
  const Value& settings_;
  Venv venv_;
  BuildSystem system_;
};

}  // namespace

std::unique_ptr<Action> make_wheel(Context& context) {
  if (is_bare_jax_plugin(context)) return make_bare_jax_plugin(context);
  return std::make_unique<Wheel>(context);
}

}  // namespace felloe::actions
