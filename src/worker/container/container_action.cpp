#include "worker/container/container_action.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "actions/compile/sccache.hpp"
#include "base/error_value.hpp"
#include "base/json.hpp"
#include "base/secrets/known.hpp"
#include "base/system.hpp"
#include "base/url.hpp"
#include "exec/container_ledger.hpp"
#include "worker/container/messages.hpp"
#include "worker/toolkits.hpp"

namespace felloe::worker {
namespace {

/// The container's input. Nothing is written to it, but it closes when this process dies.
struct Lifeline {
  Lifeline() {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw os_error(errno, "make a pipe");
    far_end.emplace(Descriptor(ends[0]), "a container's input");
    own_end = Descriptor(ends[1]);
  }

  std::optional<File> far_end;
  Descriptor own_end;
};

/// Takes in what felloe inside the container prints.
class Listener {
 public:
  explicit Listener(JobContext& context) : context_(context), log_(context.masker()) {}

  Value answer;
  std::vector<Diagnostic> errors;

  void feed(std::string_view bytes) {
    unread_ += bytes;
    const std::size_t whole = unread_.rfind('\n') + 1;
    for (const std::string_view line : lines(std::string_view(unread_).substr(0, whole))) {
      if (line.starts_with("{\"")) hear(parse_json(line));
    }
    unread_.erase(0, whole);
  }

  void finish() { write_log(log_.finish()); }

 private:
  void write_log(std::string_view text) {
    if (!text.empty() && !context_.slot.only_looks) context_.log_file().write(text);
  }

  void hear(const Value& event) {
    write_log(log_.feed(http::percent_decode(event["log"].string_or(""))));
    if (!event["details"].is_null()) context_.set_details(event["details"]);
    for (const Diagnostic& warning : diagnostics_from(event["warnings"])) context_.warn(warning);
    if (!event["errors"].is_null()) errors = diagnostics_from(event["errors"]);
    if (!event["answer"].is_null()) answer = event["answer"];
  }

  JobContext& context_;
  Masker log_;
  std::string unread_;
};

}  // namespace

void ContainerAction::set_up() {
  if (!image_.id.empty()) return;
  const Value& settings = context_.keys["container"];
  if (!settings["image"].is_string()) {
    throw Error("container.image is unset, so this job has nowhere to run")
        .fix("check the value that it takes from another step");
  }
  for (const std::string& text : settings["mounts"].strings()) {
    mounts_.push_back(exec::parse_mount(text, context_.paths.project));
  }
  image_ = images_.emplace(context_).get(settings["image"].string());
  lent_ = installations_at_hand(context_);
  if (Workspace& workspace = context_.workspace; !context_.slot.only_looks) {
    workspace.folders_in_use.add(runtime_.mount().source);
    workspace.folders_in_use.add(store::own_containers_cache(workspace.store));
    runtime_.stage(workspace.store.scratch_folder());
    if (context_.job->spec.action.builds) {
      for (const fs::path& folder : store::tool_caches(workspace.store)) {
        workspace.folders_in_use.add(folder);
      }
      actions::stage_sccache(workspace.store);
    }
  }
  if (!runtime_.is_staged()) {
    throw Error("this felloe has not run in a container yet").rule(std::string(not_set_up));
  }
}

actions::ActionInputs ContainerAction::prepare() {
  set_up();
  // Such a job needs neither a key nor a private copy.
  if (!context_.job->cacheable() && !context_.job->spec.action.builds) return {};
  actions::ActionInputs inputs = action_inputs_from(converse("prepare"));
  inputs.facts.emplace_back("the image", image_.id);
  globs_ = inputs.globs;
  if (context_.job->cacheable()) mounted_ = survey_mounts(context_, mounts_);
  append(inputs.facts, mounted_.facts);
  return inputs;
}

actions::ActionResult ContainerAction::run() {
  context_.log(
      fmt::format("--- in {} ({:.19}), with {}\n", image_.name, image_.id, images_->engine.name()));
  actions::ActionResult produced = action_result_from(converse("run"));
  move_to_host(produced, mount_table());
  produced.facts.set("container", image_.to_value());
  if (const auto reason = why_not_keyed(context_, mounted_)) {
    context_.warn(*reason);
    produced.partial = true;
  }
  return produced;
}

std::vector<Command> ContainerAction::commands() const {
  std::vector<Command> all = shown_->commands();
  const Value& settings = context_.keys["container"];
  const std::string wanted = settings["engine"].string_or("podman");
  using Kind = exec::ContainerEngine::Kind;
  const Kind guess = wanted == "docker" ? Kind::docker : Kind::podman;
  const exec::ContainerEngine engine =
      images_ ? images_->engine
              : exec::ContainerEngine{wanted == "apptainer" ? Kind::apptainer : guess, wanted};
  exec::Container shown = container("felloe-ID", "REQUEST");
  shown.image = settings["image"].string_or("");
  all.insert(all.begin(), exec::start_command(engine, shown));
  return all;
}

ExitStatus ContainerAction::reset() {
  const Value answer = converse("reset");
  return {.code = static_cast<int>(answer["code"].integer()),
          .signal = static_cast<int>(answer["signal"].integer())};
}

ExitStatus ContainerAction::open_shell(const std::optional<std::string>& script) {
  set_up();
  return launch(Value::table({{"task", "shell"}, {"script", script ? Value(*script) : Value()}}),
                run_interactively);
}

/// The step's mounts, the project, the cache, and what the job's own keys name outside them.
exec::MountTable ContainerAction::mount_table() const {
  const fs::path& project = context_.paths.project;
  exec::MountTable table;
  table.add({project, project});
  table.add(runtime_.mount());
  for (const exec::Mount& mount : mounts_) table.add(mount);
  // Any of these may be a symlink to a larger disk.
  const fs::path state = state_folder(project);
  table.expose(state, "");
  for (const std::string& name : list_folder(state)) table.expose(state / name, "");
  table.expose(context_.workspace.store.folder(), "");
  for (const auto& [folder, is_written] : shown_->host_folders()) {
    table.expose(folder, !is_written && context_.job->cacheable() ? "ro" : "");
  }
  // A private copy borrows its repository's objects.
  for (const std::string& copy : {context_.folder.work(), context_.folder.tree()}) {
    const auto borrowed = read_file_if_exists(copy + "/.git/objects/info/alternates");
    if (borrowed) table.expose(trim(*borrowed), "ro");
  }
  Strings patterns = context_.keys["inputs"].strings();
  append(patterns, globs_);
  for (const std::string& place : places_of_inputs(project, patterns)) table.expose(place, "ro");
  return table;
}

exec::Container ContainerAction::container(const std::string& name, const fs::path& request) const {
  const Value& settings = context_.keys["container"];
  exec::Container described{.name = name,
                            .image = image_.handle,
                            .mounts = mount_table().mounts(),
                            .as_root = settings["user"].string_or("caller") != "caller",
                            .groups = exec::supplementary_groups(),
                            .settings = settings,
                            .gpus = context_.gpus,
                            .secrets = portable_names(context_.inherited_env->everything),
                            .cwd = context_.paths.project,
                            .argv = runtime_.command()};
  for (const std::string& secret : context_.job->spec.secrets) {
    if (get_env(secret)) described.secrets.push_back(secret);
  }
  described.env["FELLOE_CACHE_DIR"] = caches_of(described).felloe;
  described.argv.insert(described.argv.end(), {"internal", "inside", request});
  return described;
}

ContainerAction::Caches ContainerAction::caches_of(const exec::Container& container) const {
  const bool is_rootless = images_ && images_->engine.rootless;
  // Root's files in the cache would be in the way of jobs that run meanwhile.
  if (images_ && !is_rootless && exec::writes_as_stranger(images_->engine, container)) {
    return {"/tmp/felloe-cache", "/tmp/felloe-cache/tools"};
  }
  // Of a rootless engine's runtimes, only crun keeps the group through which a team shares it.
  const fs::path& store = context_.workspace.store.folder();
  struct stat status{};
  const bool may_lack_group = is_rootless &&
                              images_->engine.kind != exec::ContainerEngine::Kind::apptainer &&
                              ::stat(store.c_str(), &status) == 0 && status.st_gid != ::getegid();
  const fs::path own = store::own_containers_cache(context_.workspace.store);
  return {may_lack_group ? own / "felloe" : store, own};
}

Value ContainerAction::describe(const exec::Container& container,
                                std::vector<Secret>& withheld) const {
  pipeline::Job job = *context_.job;
  for (const char* name : {"container", "modules"}) job.keys.set(name, {});
  // Compilers' and pip's caches persist. git trusts a checkout of SUDO_UID's when it runs as root.
  Value env = Value::table({{"XDG_CACHE_HOME", caches_of(container).tools}});
  if (container.as_root) env.set("SUDO_UID", std::to_string(::geteuid()));
  return Value::table({{"project", context_.paths.project},
                       {"job", to_value(job, &withheld)},
                       {"log", context_.log_name()},
                       {"cpus", context_.cpus},
                       {"gpus", to_value(exec::devices_inside(images_->engine, context_.gpus))},
                       {"partition", context_.partition},
                       {"toolkits", lent_},
                       {"only_failed", context_.only_failed},
                       {"user", get_env("USER").value_or("felloe")},
                       {"umask", current_umask()},
                       {"obstacle", context_.obstacle},
                       {"env", env}});
}

/// A second container, since the first may be killed at any point.
Strings ContainerAction::reclaim_arguments(exec::Container container) const {
  const exec::ContainerEngine& engine = images_->engine;
  if (!exec::writes_as_stranger(engine, container)) return {};
  container.name += "-reclaim";
  container.settings = Value::table({{"network", "none"}});
  container.gpus.clear();
  container.secrets.clear();
  container.argv = runtime_.command();
  container.argv.insert(container.argv.end(), {"internal", "reclaim", std::to_string(now_ns()),
                                               std::to_string(engine.rootless ? 0 : ::geteuid()),
                                               std::to_string(engine.rootless ? 0 : ::getegid()),
                                               context_.paths.project});
  for (const exec::Mount& mount : container.mounts) {
    const bool is_own =
        mount.target == context_.paths.project || mount.target == context_.workspace.store.folder();
    if (!mount.is_read_only() && !is_own) container.argv.push_back(mount.target);
  }
  Strings argv = exec::start_command(engine, container).argv;
  argv.erase(argv.begin());
  return argv;
}

ExitStatus ContainerAction::launch(Value task,
                                   const std::function<ExitStatus(const Command&)>& start) {
  for (const auto& [folder, is_written] : shown_->host_folders()) {
    if (is_written && task["task"] == "run") make_folders(folder);
  }
  make_folders(store::own_containers_cache(context_.workspace.store));
  // A look leaves the project as it is.
  std::optional<TempFolder> spare;
  if (context_.slot.only_looks) {
    make_folders(context_.workspace.store.scratch_folder());
    spare.emplace(context_.workspace.store.scratch_folder());
  }
  const fs::path ledger = spare ? spare->path() : container_ledger(context_.paths.project);
  const std::string name = "felloe-" + random_hex(16);
  const fs::path request = exec::request_file(ledger, name);
  exec::Container described = container(name, request);
  const Strings afterwards = task["task"] == "prepare" ? Strings() : reclaim_arguments(described);
  described.terminal =
      task["task"] == "shell" && ::isatty(STDIN_FILENO) != 0 && ::isatty(STDOUT_FILENO) != 0;
  std::vector<Secret> withheld;
  task.set("about", describe(described, withheld));
  exec::ContainerEngine engine = images_->engine;
  engine.env[secrets_variable] = pack_secrets(withheld);
  described.secrets.emplace_back(secrets_variable);
  exec::LedgerEntry entry(ledger, images_->engine, name, afterwards);
  File::create(request, 0600).write(to_json(task));
  const ExitStatus status = start(exec::start_command(engine, described));
  if (status.ok()) entry.close();
  return status;
}

Value ContainerAction::converse(std::string_view task) {
  while (true) {
    try {
      return converse_once(task);
    } catch (const Error& error) {
      const std::string& name = error.first().hint;
      if (error.first().rule != not_lent || !lent_[name].is_null()) throw;
      lent_.set(name, installation(context_, name).to_value());
    }
  }
}

Value ContainerAction::converse_once(std::string_view task) {
  Listener listener(context_);
  std::string complaints;
  const ExitStatus status = launch(Value::table({{"task", task}}), [&](const Command& command) {
    const Lifeline lifeline;
    return run_process(
        command, {.input = &*lifeline.far_end,
                  .output = {.sink = [&](std::string_view bytes) { listener.feed(bytes); }},
                  .errors = Output{.sink = [&](std::string_view bytes) { complaints += bytes; }},
                  .deadline = context_.deadline(),
                  .spares_daemons = true});
  });
  listener.finish();
  if (!listener.errors.empty()) throw Error(std::move(listener.errors));
  context_.check_time();
  if (status.ok() && !listener.answer.is_null()) return listener.answer;
  if (!context_.slot.only_looks) context_.log(complaints);
  constexpr int killed = 128 + 9;
  auto said = lines(trim(complaints));
  std::erase_if(
      said, [](std::string_view line) { return trim(line).empty() || contains(line, "--help'"); });
  throw Error("{} {}{}", images_->engine.name(), status.describe(),
              said.empty() ? "" : fmt::format(": {:.400}", said.back()))
      .fix(status.code == killed ? "the container was killed; it may have run out of memory" : "");
}

std::unique_ptr<actions::Action> action_for(JobContext& context) {
  if (context.job->spec.in_container) return std::make_unique<ContainerAction>(context);
  return actions::make_action(context);
}

}  // namespace felloe::worker
