#include "doctor/python.hpp"

#include "base/error.hpp"
#include "base/process.hpp"

namespace felloe::doctor {
namespace {

constexpr const char* script =
#include "ask_python.py.inc"
    ;

Strings ask(const std::string& program, const Strings& arguments) {
  Command command{{program, "-c", script}};
  command.argv.insert(command.argv.end(), arguments.begin(), arguments.end());
  const Captured answer = capture(command, {}, deadline_after(std::chrono::minutes(1)));
  Strings fields;
  for (std::string_view rest = answer.output; contains(rest, {"\0", 1});) {
    const auto [field, more] = *split_once(rest, '\0');
    fields.emplace_back(field);
    rest = more;
  }
  if (answer.status.ok() && fields.size() > std::max<std::size_t>(arguments.size(), 1)) {
    return {fields.begin() + 1, fields.end()};
  }
  const auto said = lines(trim(answer.errors));
  throw Error("{} does not answer as Python 3: it {}", program, answer.status.describe())
      .hint(said.empty() ? "" : std::string(said.back()))
      .fix("name an interpreter, such as .venv/bin/python")
      .usage();
}

}  // namespace

Python ask_python(const std::string& program) {
  const bool is_environment = is_file(fs::path(program) / "bin/python");
  Python python{is_environment ? (fs::path(program) / "bin/python").string() : program};
  if (!find_program(python.program)) throw Error("there is no program {}", program).usage();
  const Strings fields = ask(python.program, {});
  python.version = fields.front();
  python.path.assign(fields.begin() + 1, fields.end());
  return python;
}

Strings locate_modules(const Python& python, const Strings& modules) {
  return modules.empty() ? Strings() : ask(python.program, modules);
}

}  // namespace felloe::doctor
