#include "cli/on_finish.hpp"

#include <fcntl.h>

#include <cerrno>

#include "base/secrets/known.hpp"
#include "base/terminal.hpp"

namespace felloe::cli {

void run_on_finish(const engine::RunRequest& request, const engine::RunRecord& run, bool is_ok,
                   const fs::path& reports) {
  const std::string& script = request.settings.on_finish;
  if (script.empty() || !run.finished) return;
  if (const auto origin = missing_secret(script)) {
    throw Error("on-finish needs a credential for {}, which is not stored with the run", *origin)
        .fix(
            "give it as for `felloe run`: in its variable, or with `felloe resume --set "
            "NAME=VALUE`");
  }
  // Whoever makes the log runs the script. A full disk is news that it should hear of too.
  const fs::path path = run.folder() / "on-finish.out";
  const Descriptor log(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!log && errno == EEXIST) return;

  Command command{{"bash", "--norc", "-euo", "pipefail", "-c", script},
                  run.project,
                  worker::InheritedEnv(inherited_environment(), request.plan.secrets).everything};
  command.env["PWD"] = run.project;
  command.env["FELLOE_RUN"] = run.id;
  command.env["FELLOE_OK"] = is_ok ? "1" : "0";
  command.env["FELLOE_REPORT_DIR"] = reports;
  Masker masker(known_secrets(), SecretSet::Purpose::log);
  const auto show = [&](const std::string& text) {
    write_all(log.get(), text);
    say(text);
  };
  ProcessOptions options{
      .output = {.sink = [&](std::string_view bytes) { show(masker.feed(bytes)); }}};
  // After one interrupt, no further one could stop it.
  std::optional<Uninterruptible> shield;
  if (stop_signal() != 0) {
    shield.emplace();
    options.deadline = deadline_after(std::chrono::minutes(1));
  }
  const ExitStatus status = run_process(command, options);
  show(masker.finish());
  if (status.ok()) return;
  const std::string failure = "on-finish " + status.describe();
  write_all(log.get(), failure + "\n");
  throw Error("{}", failure).note("its output is in " + shown_path(path));
}

}  // namespace felloe::cli
