#include "actions/venv.hpp"

#include <set>

#include "base/append.hpp"

namespace felloe::actions {
namespace {

std::string wanted_python(const Context& context) {
  return context.settings["python"].string_or("3");
}

/// A bare name is a project on an index, even if a folder of that name lies here.
bool is_local(std::string_view item) {
  if (contains(item, "://") || item.starts_with('-')) return false;
  return item.starts_with('.') || contains(item, "/") || item.ends_with(".whl") ||
         item.ends_with(".tar.gz");
}

Strings wheels_in(const fs::path& folder) {
  Strings wheels;
  for (const std::string& name : list_folder(folder)) {
    if (name.ends_with(".whl")) wheels.push_back(folder / name);
  }
  return wheels;
}

/// `dist/x.whl[test]` without its extras.
std::string without_extras(const std::string& item) {
  return item.ends_with(']') && !link_status(item) ? item.substr(0, item.rfind('[')) : item;
}

bool is_project(const std::string& path) {
  return is_file(path + "/pyproject.toml") || is_file(path + "/setup.py");
}

/// `-r FILE`, `-rFILE` and `--requirement=FILE` as two arguments, and the same for -c and -e.
Strings split_option(std::string_view item) {
  for (const auto& [name, letter] :
       {std::pair{"--requirement", "-r"}, {"--constraint", "-c"}, {"--editable", "-e"}}) {
    for (const std::string_view option : {name, letter}) {
      if (!item.starts_with(option)) continue;
      const std::string_view value =
          trim(item.substr(std::min(item.find_first_not_of('=', option.size()), item.size())));
      return value.empty() ? Strings{letter} : Strings{letter, std::string(value)};
    }
  }
  return {std::string(item)};
}

/// Gathers what pip's arguments name on this machine, following lists that include others. pip
/// looks for such a list in the `folder` of the one that names it, and for all else in `project`.
void add_local_files(const Strings& arguments, const fs::path& folder, const fs::path& project,
                     std::set<std::string>& files) {
  bool is_list = false;
  for (const std::string& argument : arguments) {
    const bool names_list = std::exchange(is_list, is_one_of(argument, {"-r", "-c"}));
    const std::size_t url = argument.find("file://");
    const std::string item = url == std::string::npos ? argument : argument.substr(url + 7);
    if (!names_list && !is_local(item)) continue;
    const fs::path path = without_extras(absolute_in(names_list ? folder : project, item));
    if (is_project(path)) {
      throw Error("pip would build {} in place, where other jobs see it", shown_path(path))
          .fix(R"(build it in a `wheel` step, and install "{{ steps.NAME.out }}")");
    }
    if (!link_status(path) || !files.insert(path).second || !names_list) continue;
    const std::string text = read_file(path);
    for (const std::string_view line : lines(without_bom(text))) {
      add_local_files(split_option(trim(line.substr(0, line.find('#')))), path.parent_path(),
                      project, files);
    }
  }
}

}  // namespace

Venv::Venv(Context& context) : context_(context), folder_(context.paths.build / "env") {}

void Venv::prepare(Ingredients& ingredients) {
  interpreter_ = find_interpreter(wanted_python(context_), context_.paths.project, context_.env,
                                  [&](const Command& command) { return context_.ask(command); });
  ingredients.facts.emplace_back("python", interpreter_.identity);
  if (context_.settings["isolation"] != false) ingredients.replaced_variables = {"VIRTUAL_ENV"};
  std::set<std::string> files;
  const fs::path& project = context_.paths.project;
  add_local_files(requirements(), project, project, files);
  for (const char* variable : {"PIP_CONSTRAINT", "PIP_BUILD_CONSTRAINT"}) {
    for (const std::string& path : words(get_env(variable, context_.env).value_or(""))) {
      add_local_files({"-c", path}, project, project, files);
    }
  }
  append(ingredients.globs, files);
}

Strings Venv::requirements() const {
  Strings all;
  for (std::string item : context_.settings["install"].strings()) {
    const Strings parts = split_option(item);
    all.insert(all.end(), parts.begin(), parts.end() - 1);
    item = parts.back();
    const bool is_list =
        !all.empty() && (all.back() == "-r" || all.back() == "-c") && !contains(item, "://");
    if (!is_local(item) && !is_list) {
      all.push_back(item);
      continue;
    }
    item = absolute_in(context_.paths.project, item);
    const std::string path = without_extras(item);
    const Strings wheels = is_project(path) ? Strings() : wheels_in(path);
    if (wheels.empty()) all.push_back(item);
    for (const std::string& wheel : wheels) all.push_back(wheel + item.substr(path.size()));
  }
  return all;
}

std::vector<Command> Venv::commands(const Strings& more_requirements) const {
  std::string base = interpreter_.path;
  if (base.empty()) {
    base = (wanted_python(context_).starts_with('3') ? "python" : "") + wanted_python(context_);
  }
  // -I keeps a `venv` or `pip` folder of the project from standing in for the module.
  std::vector<Command> steps{
      {{base, "-I", "-m", "venv", folder_}, context_.paths.project, activate(context_.env)}};
  Strings wanted = requirements();
  append(wanted, more_requirements);
  if (wanted.empty()) return steps;
  Command install = steps.front();
  install.argv = {python(), "-I", "-m", "pip", "install", "--no-compile"};
  append(install.argv, wanted);
  steps.push_back(std::move(install));
  return steps;
}

void Venv::create(const Strings& more_requirements,
                  const std::function<void()>& before_install) const {
  const std::vector<Command> steps = commands(more_requirements);
  make_folders(context_.paths.build);
  context_.require("making the Python environment", steps.front());
  if (before_install) before_install();
  if (steps.size() > 1) context_.require("pip install", steps.back());
}

fs::path Venv::site_folder() const {
  for (const std::string& name : list_folder(folder_ / "lib")) {
    if (is_folder(folder_ / "lib" / name / "site-packages")) {
      return folder_ / "lib" / name / "site-packages";
    }
  }
  throw Error("the Python environment {} has no site-packages", folder_.string());
}

Environment Venv::activate(Environment env) const {
  for (const char* name : {"PYTHONHOME", "PYTHONPATH", "PIP_USER", "PIP_TARGET", "PIP_PREFIX"}) {
    if (context_.job->keys["env"][name].is_null()) env.erase(name);
  }
  env["VIRTUAL_ENV"] = folder_;
  env.emplace("PIP_DISABLE_PIP_VERSION_CHECK", "1");
  env.emplace("PIP_NO_INPUT", "1");
  prepend_path(env, "PATH", (folder_ / "bin").native());
  return env;
}

}  // namespace felloe::actions
