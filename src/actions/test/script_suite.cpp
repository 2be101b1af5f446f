// The cases of `test.command`: files, names, and the imports of `test.imports`.
#include "actions/test/selection.hpp"
#include "actions/test/suite.hpp"
#include "pipeline/template/holes.hpp"

namespace felloe::actions {
namespace {

bool promises_report(const Value& script) {
  return std::ranges::any_of(pipeline::holes_in(script), [](const pipeline::Placeholder& hole) {
    return hole.name() == "junit" && hole.quoting != pipeline::Quoting::comment;
  });
}

bool runs_only_pytest(const Value& script) {
  if (script.is_null()) return false;
  const Strings programs = programs_of(script);
  const std::string text = join(pipeline::to_template(script).literals, " ");
  return programs.size() == 1 &&
         (programs.front().ends_with("pytest") || contains(text, " -m pytest"));
}

/// CTest, GoogleTest and unittest exit with 0 when their filter matches nothing.
bool tells_of_no_test(std::string_view output) {
  static const Regex none(
      R"(^(No tests were found!!!|\S*\[=+\] \S*0 tests from 0 |Ran 0 tests in ))");
  static const Regex some(R"(% tests passed|\[=+\] [1-9]\d* tests? from|^Ran [1-9]\d* tests? in )");
  return none.find(output) && !some.find(output);
}

class ScriptSuite final : public Suite {
 public:
  ScriptSuite(Context& context, Command setup, BuiltinCases builtin)
      : context_(context),
        setup_(std::move(setup)),
        builtin_(std::move(builtin)),
        promises_report_(promises_report(context.job->settings()["command"])),
        runs_only_pytest_(runs_only_pytest(context.job->settings()["command"])) {}

  Cases list(const Strings& named) override {
    const std::set<std::string> asked_for(named.begin(), named.end());
    Strings names = collect(builtin_, &BuiltinCases::value_type::first);
    append(names, matching_files(context_, "files"));
    append(names, named);
    Cases cases;
    std::set<std::string_view> seen;
    for (const std::string& name : names) {
      if (!seen.insert(name).second) continue;
      cases.push_back({.name = name,
                       .is_named = asked_for.contains(name),
                       .is_aside = builtin_.contains(name)});
    }
    return cases;
  }

  std::optional<Command> listing() const override { return std::nullopt; }

  Command command(const Case& one, const fs::path& junit) const override {
    const auto lookup = [&](const Strings& path) {
      return path[0] == "case" ? Value(one.name) : Value(junit);
    };
    Command command = setup_;
    const auto builtin = builtin_.find(one.name);
    command.argv.back() = builtin != builtin_.end()
                              ? builtin->second
                              : pipeline::fill_holes(context_.settings["command"], lookup).string();
    return command;
  }

  void interpret(const Case& one, CaseOutput& output) const override {
    output.owes_report = promises_report_ && !one.is_aside;
    output.is_pytest = runs_only_pytest_;
    if (output.status.ok() && tells_of_no_test(output.tail)) output.tests.emplace();
  }

 private:
  Context& context_;
  const Command setup_;
  const BuiltinCases builtin_;
  const bool promises_report_;
  const bool runs_only_pytest_;
};

}  // namespace

std::unique_ptr<Suite> script_suite(Context& context, Command setup, BuiltinCases builtin) {
  return std::make_unique<ScriptSuite>(context, std::move(setup), std::move(builtin));
}

}  // namespace felloe::actions
