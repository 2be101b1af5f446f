// What felloe starts itself for: in containers, on a cluster's nodes, and behind a job's daemons or
// a detached run.
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/secrets/known.hpp"
#include "cli/commands.hpp"
#include "cli/running.hpp"
#include "engine/cluster/node.hpp"
#include "engine/cluster/timekeeper.hpp"
#include "exec/runtime.hpp"
#include "worker/container/inside.hpp"

namespace felloe::cli {
namespace {

std::int64_t number(const std::string& text) { return parse_int(text).value(); }

/// PROJECT RUN TASK TOKEN
int work(const Strings& words) {
  return engine::work_on_node(words.at(0), words.at(1), number(words.at(2)), words.at(3)) ? 0 : 1;
}

/// PROJECT RUN
int close(const Strings& words) {
  const engine::RunRecord run = engine::close_run(words.at(0), words.at(1));
  return wind_up(saved_request(run), run) && run.ok() ? 0 : 1;
}

/// Returns in a process with a session of its own, and only then ends the one that called.
void become_daemon() {
  const pid_t child = ::fork();
  if (child < 0) throw os_error(errno, "start a process");
  if (child > 0) {
    int status = 0;
    ::_exit(::waitpid(child, &status, 0) == child && status == 0 ? 0 : 1);
  }
  ::setsid();
  if (const pid_t last = ::fork(); last != 0) ::_exit(last < 0 ? 1 : 0);
}

/// PROJECT RUN
int keep_time(const Strings& words) {
  become_daemon();
  const auto run = engine::keep_time(words.at(0), words.at(1));
  return !run || wind_up(saved_request(*run), *run) ? 0 : 1;
}

/// REQUEST
int inside(const Strings& words) { return worker::serve_inside(words.at(0)); }

/// SINCE UID GID PROJECT MOUNT…. Under a rootless engine UID is 0, and all users are its own.
int reclaim(const Strings& words) {
  for (std::size_t at = 3; at < words.size(); ++at) {
    exec::reclaim({.folder = words[at], .from_anyone = at == 3 || words[1] == "0"},
                  number(words[0]), number(words[1]), number(words[2]));
  }
  return 0;
}

/// LOG
int mask(const Strings& words) {
  note_secrets(inherited_environment());
  const File log = File::append_to(words.at(0));
  Masker masker(known_secrets(), SecretSet::Purpose::log);
  std::array<char, 4096> buffer{};
  for (ssize_t count = 0; (count = ::read(STDIN_FILENO, buffer.data(), buffer.size())) > 0;) {
    log.write(masker.feed(std::string_view(buffer.data(), count)));
  }
  log.write(masker.finish());
  return 0;
}

Command task(std::string name, int (*run)(const Strings&)) {
  return {.name = std::move(name),
          .options = {{.names = "words", .value = "WORD", .repeats = true, .required = true}},
          .run = [run](const Arguments& arguments) { return run(arguments.all("words")); }};
}

}  // namespace

Command internal_command() {
  return {.name = "internal",
          .subcommands = {task("work", work), task("close", close), task("keep-time", keep_time),
                          task("inside", inside), task("reclaim", reclaim), task("mask", mask)}};
}

}  // namespace felloe::cli
