#include "base/terminal.hpp"
#include "cli/commands.hpp"
#include "cli/project.hpp"
#include "engine/preview.hpp"

namespace felloe::cli {
namespace {

pipeline::JobIndex one_job(const pipeline::Plan& plan, const std::string& name) {
  Strings ids;
  for (const pipeline::Job& job : plan.jobs) ids.push_back(job.id);
  const std::vector<std::size_t> matches = pipeline::match_jobs(ids, name);
  if (plan.jobs[matches.front()].action.empty()) {
    throw Error("the step '{}' only groups others", name).usage();
  }
  if (matches.size() == 1) return matches.front();
  throw Error("the step '{}' has {} jobs", name, matches.size())
      .fix("name one: felloe shell " + shell_word(ids[matches.front()]))
      .usage();
}

int shell(const Arguments& arguments) {
  const pipeline::Plan plan = plan_of(load_pipeline(arguments));
  felloe::Command command = engine::surroundings(plan, one_job(plan, *arguments.get("job")));
  if (!is_folder(command.cwd)) {
    say("its build tree is kept only after a failure, so the shell starts in the project's "
        "folder\n");
    command.cwd = plan.project;
  }
  // Start-up files would change the very environment that is to be looked at.
  command.argv = {find_program("bash").value_or("/bin/bash"), "--norc"};
  if (const auto script = arguments.get("--command")) {
    command.argv.insert(command.argv.end(), {"-c", *script});
  }
  command.env["PS1"] = R"((${FELLOE_JOB}) \W \$ )";
  const ExitStatus status = run_interactively(command);
  return status.signal != 0 ? 128 + status.signal : status.code;
}

}  // namespace

Command shell_command() {
  return {.name = "shell",
          .help = "Start a shell in a job's environment and build tree",
          .options = with_pipeline_options(
              {{.names = "job", .value = "JOB", .help = "A job's id", .required = true},
               {"-c,--command", "SCRIPT", "Run this instead of reading commands"}}),
          .run = shell};
}

}  // namespace felloe::cli
