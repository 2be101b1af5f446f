// What a Venv does under a lock, and to make one.

#include "actions/compile/requirement_files.hpp"
#include "actions/compile/venv.hpp"
#include "base/json.hpp"
#include "base/secrets/known.hpp"
#include "base/system.hpp"
#include "pipeline/lock_file.hpp"
#include "wheel/installed.hpp"

namespace felloe::actions {
namespace {

Error misfit(const Context& context, const std::string& why) {
  return Error("the lock file no longer fits {}: {}", context.job->id, why)
      .fix(pipeline::lock_again);
}

/// The requirements among an installer's arguments, as the lock records them.
Strings recorded(const Strings& arguments, const fs::path& project) {
  Strings named = collect(read_arguments(arguments, project).requirements,
                          [](const std::string& text) { return masked(without_logins(text)); });
  std::ranges::sort(named);
  named.erase(std::ranges::unique(named).begin(), named.end());
  return named;
}

}  // namespace

Value keys_among(const pipeline::Job& job, const Strings& names) {
  Value keys;
  for (const std::string& name : names) {
    if (!job.settings()[name].is_null()) keys.set(name, job.settings()[name]);
  }
  return keys;
}

bool is_locking(const Context& context) {
  using enum pipeline::Job::Purpose;
  return context.job->purpose == resolve || context.job->purpose == outline;
}

void Venv::take_pins(ActionInputs& inputs) {
  const Value& locked = context_.job->pins;
  if (is_locking(context_) || locked["packages"].is_null()) return;
  if (locked["python"] != interpreter_.short_version() || locked["machine"] != machine_name()) {
    throw misfit(context_,
                 fmt::format("it was made for Python {} on {}, and not {} on {}",
                             locked["python"].string_or("?"), locked["machine"].string_or("?"),
                             interpreter_.short_version(), machine_name()))
        .fix("name the version in the key `python`, or run `felloe lock` here");
  }
  pins_ = {locked["packages"].items(), locked["unpinned"].strings()};
  for (const Value& package : pins_->packages) {
    inputs.facts.emplace_back(
        "the locked package " + package["name"].string(),
        fmt::format("{} ({:.16})", package["version"].string_or(""), sha256(to_json(package))));
  }
}

void Venv::settle_requirements(const Strings& arguments) {
  first_requirements_ = recorded(arguments, context_.paths.project);
  if (!pins_) return;
  const Strings locked = context_.job->pins["requires"].strings();
  Strings changes;
  for (const std::string& one : first_requirements_) {
    if (!contains(locked, one)) changes.push_back(fmt::format("it now requires {}", one));
  }
  for (const std::string& one : locked) {
    if (!contains(first_requirements_, one)) changes.push_back("it no longer requires " + one);
  }
  if (!changes.empty()) throw misfit(context_, some_of(changes));
}

Pins Venv::resolve_with_uv() const {
  Value::List preferred = pins_ ? pins_->packages : Value::List();
  append(preferred, context_.job->pins["packages"].items());
  Strings arguments = build_constraints();
  append(arguments, requested_);
  Resolution resolution = resolver().resolve(arguments, preferred);
  if (resolution.pins) return std::move(*resolution.pins);
  throw Error("its requirements cannot be resolved").note(resolution.complaint);
}

Pins Venv::resolve_with_pip() {
  const TempFolder folder(context_.paths.build);
  const fs::path report = folder.path() / "report.json";
  Strings arguments{"--dry-run", "--report", report};
  append(arguments, requested_);
  run_installer(install_command(arguments));
  return read_pip_report(report, context_.upstream_outs);
}

void Venv::make_pins() {
  Pins pins;
  if (!requested_.empty()) pins = uses_uv() ? resolve_with_uv() : resolve_with_pip();
  // pip does not tell of what is installed by now.
  if (pins_) pins.keep(*pins_);
  pins_ = pins;
  has_installed_pins_ = false;
  Value entry = Value::table({{"python", interpreter_.short_version()},
                              {"machine", machine_name()},
                              {"requires", first_requirements_}});
  if (is_for_a_build() && !torch_.index.empty()) {
    entry.set("torch-build", file_name_of(torch_.index));
  }
  if (!pins.unpinned.empty()) entry.set("unpinned", pins.unpinned);
  entry.set("packages", pins.packages);
  write_file(resolved_beside(context_.paths.out), to_json(entry));
}

void Venv::install_pinned(const Strings& arguments) {
  // URLs may hold credentials, so these lists are private, and never outlive this call.
  const TempFolder folder(context_.paths.build);
  const Arguments requested = read_arguments(requested_, context_.paths.project);
  Strings hashed = requested.index_lines;
  Strings versions;
  Strings urls;
  for (const Value& package : pins_->packages) {
    std::string& line = hashed.emplace_back(exact_requirement(package, requested.requirements));
    (package["url"].is_null() ? versions : urls).push_back(line);
    for (const std::string& hash : package["hashes"].strings()) line += " --hash=" + hash;
  }
  const auto command_with = [&](const char* flag, const char* option, const Strings& lines,
                                Strings more = {}) {
    const fs::path list = folder.path() / fmt::format("pins{}.txt", option);
    write_file(list, join(lines, "\n") + "\n");
    more.insert(more.begin(), {option, list});
    Command command = install_command(more);
    command.env.erase("UV_NO_VERIFY_HASHES");
    std::erase(command.argv, "--require-hashes");
    add_once(command.argv, flag);
    return command;
  };
  if (!std::exchange(has_installed_pins_, true) && !pins_->packages.empty()) {
    while_doing("installing the packages of the lock file; `felloe lock` renews it",
                [&] { run_installer(command_with("--no-deps", "-r", hashed)); });
  }
  if (arguments.empty()) return;
  // With no index, this adds only the pipeline's own wheels, and shows that nothing is missing.
  Command command = command_with("--no-index", "-c", versions, arguments);
  if (uses_uv() && !urls.empty()) {
    write_file(folder.path() / "urls.txt", join(urls, "\n") + "\n");
    append(command.argv, {"--overrides", folder.path() / "urls.txt"});
  }
  complete_pinned(command);
}

void Venv::complete_pinned(const Command& command) {
  const auto before = wheel::installed_projects({site_folder()});
  try {
    run_installer(command);
  } catch (const Error& error) {
    context_.check_time();
    throw misfit(context_, "its packages do not meet the job's requirements")
        .note(join(error.first().notes, " "));
  }
  for (const auto& [name, info] : wheel::installed_projects({site_folder()})) {
    const std::string project = replace_all(name, "_", "-");
    if (before.contains(name) || contains(pins_->unpinned, project)) continue;
    throw misfit(context_, fmt::format("it now requires {}", project));
  }
}

}  // namespace felloe::actions
