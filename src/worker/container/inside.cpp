#include "worker/container/inside.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "base/error_value.hpp"
#include "base/json.hpp"
#include "base/process/relay.hpp"
#include "base/secrets/known.hpp"
#include "base/url.hpp"
#include "exec/runtime.hpp"
#include "worker/cache/snapshot.hpp"
#include "worker/container/messages.hpp"
#include "worker/schema.hpp"
#include "worker/shell.hpp"

namespace felloe::worker {
namespace {

void tell(std::string_view name, Value value) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  write_all(STDOUT_FILENO, to_json(Value::table({{std::string(name), std::move(value)}})) + "\n");
}

Value prepared(JobContext& context) {
  actions::ActionInputs inputs = actions::make_action(context)->prepare();
  append(inputs.facts, context.toolkits.identities);
  if (context.job->cacheable()) inputs.tools = fingerprint_tools(context, inputs);
  return to_value(inputs);
}

Value run_action(JobContext& context) {
  const auto action = actions::make_action(context);
  action->prepare();
  return to_value(context.run_action(*action));
}

Value answer_to(std::string_view task, JobContext& context) {
  context.fill();
  context.start_clock();
  if (task == "prepare") return prepared(context);
  if (task == "run") return run_action(context);
  const ExitStatus status =
      context.run(context.script(context.keys["retry"]["reset"].string()), {}, {});
  return Value::table({{"code", status.code}, {"signal", status.signal}});
}

/// All of the image's variables reach every job, since its id is in the key.
void settle_in(InheritedEnv& inherited_env, const Value& about, const fs::path& spare_home) {
  Environment& env = inherited_env.everything;
  for (const auto& [name, value] : about["env"].members()) env.emplace(name, value.string());
  env.emplace("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
  // The image has no entry for the caller. The engine then leaves HOME at / or the working folder.
  env.emplace("USER", ::geteuid() == 0 ? "root" : about["user"].string());
  const std::string home = get_env("HOME", env).value_or("/");
  if (home == "/" || about["project"] == home || ::access(home.c_str(), W_OK) != 0) {
    make_folders(spare_home);
    env["HOME"] = spare_home;
  }
  inherited_env.cached = env;
}

}  // namespace

int serve_inside(const fs::path& request_file) {
  const Value request = parse_json(read_file(request_file));
  const std::string& task = request["task"].string();
  exec::become_init(task != "shell");
  const std::jthread relay = relay_user_signals();
  try {
    const Value& about = request["about"];
    ::umask(static_cast<mode_t>(about["umask"].integer()));
    note_secrets(inherited_environment());
    const pipeline::Job job = pipeline::job_from_value(about["job"], pipeline_schema());
    note_secrets("", job.keys);
    for (const std::string& name : job.spec.secrets) {
      note_secret({name, get_env(name).value_or("")});
    }
    const exec::Host host;
    Workspace workspace(about["project"].string(), host, {}, {});
    settle_in(workspace.inherited_env, about, fmt::format("/tmp/home-{}", ::geteuid()));
    const JobSlot slot{
        .log = about["log"].string(),
        .cpus = static_cast<int>(about["cpus"].integer()),
        .gpus = devices_from(about["gpus"]),
        .only_failed = about["only_failed"].boolean(),
        .partition = about["partition"].string(),
        .on_warning =
            [](const Diagnostic& warning) { tell("warnings", felloe::to_value({warning})); },
        .relay_log =
            [](std::string_view bytes) { tell("log", http::percent_encode(bytes, " /:=,")); },
        .relay_details = [](const Value& details) { tell("details", details); },
        .lent_toolkits = about["toolkits"]};
    JobContext context(workspace, job, slot);
    context.obstacle = about["obstacle"].string();
    if (task == "shell") {
      const Value& script = request["script"];
      return open_shell(context, script.is_null() ? std::nullopt : std::optional(script.string()));
    }
    tell("answer", answer_to(task, context));
    return 0;
  } catch (const std::exception& exception) {
    if (task == "shell" || stop_signal() != 0) throw;
    tell("errors", felloe::to_value(as_error(exception).diagnostics()));
    return 0;
  }
}

}  // namespace felloe::worker
