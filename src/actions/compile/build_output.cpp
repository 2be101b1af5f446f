#include "actions/compile/build_output.hpp"

#include "base/cgroup.hpp"

namespace felloe::actions {
namespace {

constexpr std::size_t longest_line = 4096;
constexpr std::size_t lines_per_error = 4;

/// GCC's, clang's, nvcc's, the linkers', CMake's and Meson's.
bool is_compiler_error(std::string_view line) {
  return contains_any(
      line, {": error: ", ": error #", ": fatal error: ", ": fatal error ", "nvcc fatal",
             "ptxas error", "ptxas fatal", "nvlink error", "nvcc error", ": cannot find -l",
             ": undefined reference to", "CMake Error", ": ERROR: "});
}

/// How GCC, clang, nvcc, sh and felloe's launcher tell of a program that got SIGKILL.
bool tells_of_a_kill(std::string_view line) {
  return trim(line) == "Killed" ||
         contains_any(line, {"Killed signal terminated program", ": Killed", "signal 9 (Kill",
                             "signal 9 [Killed]"});
}

/// As in `RuntimeError: it failed` and `subprocess.CalledProcessError: …`.
bool is_exception(std::string_view line) {
  const std::string_view name = line.substr(0, line.find(": "));
  return name != line && !contains(name, " ") &&
         (name.ends_with("Error") || name.ends_with("Exception"));
}

class FirstError {
 public:
  void take(std::string_view line) {
    if (compiler_.empty() && is_compiler_error(line)) {
      compiler_.emplace_back(line);
      is_open_ = true;
    } else if (is_open_) {
      is_open_ = line.starts_with(' ') && compiler_.size() < lines_per_error;
      if (is_open_) compiler_.emplace_back(line);
    }
    if (kill_.empty() && tells_of_a_kill(line)) kill_ = line;
    if (is_exception(line) || line.starts_with("error: ")) exception_ = line;
  }

  Error error(std::string_view what, const ExitStatus& status,
              const FixForModule& fix_for_module) const {
    Diagnostic failure{.message = fmt::format("{} {}", what, status.describe()),
                       .notes = compiler_};
    if (compiler_.empty() && !exception_.empty()) failure.notes = {exception_};
    const bool is_certain = oom_kills() > oom_kills_before_;
    if (!kill_.empty() || (is_certain && compiler_.empty())) {
      failure.message += fmt::format(": a compiler was killed{} for lack of memory",
                                     is_certain ? "" : ", most likely");
      if (!kill_.empty()) failure.notes = {kill_};
      failure.fix =
          R"(run fewer at once with `cpus = 1` or `felloe run -j N`, or give it more memory)";
    }
    const Strings quoted = split(exception_, '\'');
    if (fix_for_module && contains(exception_, "No module named '") && quoted.size() > 1) {
      failure.fix = fix_for_module(quoted[1].substr(0, quoted[1].find('.')));
    }
    return Error({std::move(failure)});
  }

 private:
  Strings compiler_;
  bool is_open_ = false;
  std::string exception_;
  std::string kill_;
  const std::int64_t oom_kills_before_ = oom_kills();
};

}  // namespace

ExitStatus run_watched(Context& context, const Command& command,
                       const std::function<void(std::string_view)>& on_line) {
  if (!command.is_script()) context.log("$ " + shell_line(command.argv) + "\n");
  std::string line;
  const ExitStatus status = context.run(command, {}, {[&](std::string_view bytes) {
                                          context.log(bytes);
                                          for (const char c : bytes) {
                                            if (c == '\n') on_line(std::exchange(line, {}));
                                            if (c != '\n' && line.size() < longest_line) line += c;
                                          }
                                        }});
  on_line(line);
  return status;
}

void compile(Context& context, std::string_view what, const Command& command,
             const FixForModule& fix_for_module) {
  FirstError first;
  const ExitStatus status =
      run_watched(context, command, [&](std::string_view line) { first.take(line); });
  if (!status.ok()) throw first.error(what, status, fix_for_module);
}

}  // namespace felloe::actions
