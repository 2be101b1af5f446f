#include <algorithm>
#include <set>

#include "actions/action.hpp"
#include "actions/import_guard.hpp"
#include "actions/junit.hpp"
#include "actions/venv.hpp"
#include "base/glob.hpp"
#include "base/threads.hpp"
#include "pipeline/holes.hpp"

namespace felloe::actions {
namespace {

struct CaseResult {
  std::string failure;  ///< Empty if it passed.
  TestCounts counts;
  int attempts = 0;
};

/// Up to three of `items`, and how many more there are.
std::string some_of(Strings items) {
  constexpr std::size_t most = 3;
  const std::size_t count = items.size();
  items.resize(std::min(count, most));
  return join(items, "; ") + (count > most ? fmt::format("; and {} more", count - most) : "");
}

/// The note for a job whose cases passed. Throws an Error for any other.
std::string judge(const Strings& cases, const std::vector<CaseResult>& results) {
  TestCounts total;
  Strings failures;
  Strings empty;
  Strings flaky;
  for (std::size_t at = 0; at < cases.size(); ++at) {
    const CaseResult& result = results[at];
    total += result.counts;
    if (!result.failure.empty()) failures.push_back(cases[at] + " " + result.failure);
    if (result.counts.total() == 0) empty.push_back(cases[at]);
    if (result.attempts > 1) flaky.push_back(cases[at]);
  }
  if (!failures.empty()) {
    throw Error("{} of {} failed: {}", failures.size(), counted(cases.size(), "case"),
                some_of(failures));
  }
  std::string note = fmt::format("{} passed", total.passed);
  if (total.skipped > 0) note += fmt::format(", {} skipped", total.skipped);
  if (!total.skip_reasons.empty()) {
    note += fmt::format(" ({})", some_of({total.skip_reasons.begin(), total.skip_reasons.end()}));
  }
  if (!empty.empty()) note += ", no tests in " + some_of(empty);
  if (!flaky.empty()) note += ", flaky: " + some_of(flaky);
  if (total.passed == 0) throw Error("no test ran: {}", note);
  return note;
}

/// Whether `{{ junit }}` is given to an option such as --junitxml or --gtest_output=xml:.
bool promises_report(const pipeline::Template& command) {
  for (std::size_t at = 0; at < command.placeholders.size(); ++at) {
    const Strings before = words(lower_case(command.literals[at]));
    if (command.placeholders[at].name() != "junit" || before.empty()) continue;
    if (contains(before.back(), "xml") || contains(before.back(), "junit")) return true;
  }
  return false;
}

bool runs_only_pytest(const Value& command) {
  const Strings programs = programs_of(command);
  const std::string text = join(pipeline::to_template(command).literals, " ");
  return programs.size() == 1 &&
         (programs.front().ends_with("pytest") || contains(text, " -m pytest"));
}

class Test final : public Action {
 public:
  explicit Test(Context& context)
      : context_(context),
        settings_(context.settings),
        promises_report_(
            promises_report(pipeline::to_template(context.job->settings()["command"]))),
        runs_only_pytest_(runs_only_pytest(context.job->settings()["command"])) {
    if (!settings_["python"].is_null() || !settings_["install"].is_null()) venv_.emplace(context);
  }

  Ingredients prepare() override {
    Ingredients ingredients{.programs = programs_of(context_.job->settings()["command"])};
    for (const std::string& file : matching_files()) {
      ingredients.globs.push_back(context_.paths.cwd / file);
    }
    if (venv_) venv_->prepare(ingredients);
    return ingredients;
  }

  Product run() override {
    make_folders(context_.paths.build);
    if (venv_) venv_->create({});
    const Strings cases = find_cases();
    if (venv_) guard_imports(cases);
    make_folders(context_.paths.out / "junit");
    std::vector<CaseResult> results(cases.size());
    parallel_for(cases.size(), context_.cpus,
                 [&](std::size_t at) { results[at] = run_case(cases[at], at); });
    const std::string note = judge(cases, results);
    context_.log(note + "\n");
    return {.note = note};
  }

  std::vector<Command> commands() const override {
    std::vector<Command> steps = venv_ ? venv_->commands({}) : std::vector<Command>();
    Strings cases = listed_cases();
    if (!settings_["cases-from"].is_null()) {
      steps.push_back(script(settings_["cases-from"].string()));
    }
    if (!settings_["cases-from"].is_null() || cases.empty()) cases.emplace_back("<case>");
    for (std::size_t at = 0; at < cases.size(); ++at) steps.push_back(case_command(cases[at], at));
    return steps;
  }

  Command surroundings() const override { return script(""); }

 private:
  Command script(const std::string& text) const {
    Command command = context_.script(text);
    if (venv_) command.env = venv_->activate(std::move(command.env));
    // Tests run in the project's folder, which other jobs are hashing.
    command.env.emplace("PYTHONDONTWRITEBYTECODE", "1");
    command.env["PYTEST_ADDOPTS"] +=
        " -o " + shell_word("cache_dir=" + (context_.paths.build / "pytest").string());
    // Tests inside the package are found in the tree, and imported from the wheel.
    if (venv_) command.env.emplace("PY_IGNORE_IMPORTMISMATCH", "1");
    return command;
  }

  Strings matching_files() const {
    const fs::path& cwd = context_.paths.cwd;
    Strings files;
    for (const std::string& pattern : settings_["files"].strings()) {
      for (const fs::path file : expand_glob(cwd, pattern, is_hidden)) {
        files.push_back(pattern.starts_with('/') ? file : file.lexically_relative(cwd));
      }
    }
    return files;
  }

  Strings listed_cases() const {
    Strings cases = matching_files();
    for (std::string& name : settings_["cases"].strings()) cases.push_back(std::move(name));
    return cases;
  }

  Strings find_cases() const {
    Strings found = listed_cases();
    if (!settings_["cases-from"].is_null()) {
      if (venv_) guard_imports(found);
      const fs::path listing = context_.paths.build / "cases";
      // Through a file, so that its complaints still reach the log.
      const std::string redirect = fmt::format("exec >{}\n", shell_word(listing.native()));
      context_.require("test.cases-from", script(redirect + settings_["cases-from"].string()));
      const std::string text = read_file(listing);
      for (const std::string_view line : lines(without_bom(text))) found.emplace_back(trim(line));
    }
    Strings cases;
    std::set<std::string> seen{""};
    std::ranges::copy_if(found, std::back_inserter(cases),
                         [&](const std::string& name) { return seen.insert(name).second; });
    for (const std::string& pattern : settings_["files"].strings()) {
      if (cases.empty() || !expand_glob(context_.paths.cwd, pattern, is_hidden).empty()) continue;
      context_.warn({.message = fmt::format("'{}' in test.files matches no file", pattern)});
    }
    if (!cases.empty()) return cases;
    throw Error("there are no test cases")
        .fix(settings_["files"].is_null()
                 ? "check test.cases and test.cases-from"
                 : fmt::format("nothing in {} matches {}", context_.paths.cwd.string(),
                               join(settings_["files"].strings(), ", ")));
  }

  void guard_imports(const Strings& cases) const {
    install_import_guard(venv_->site_folder(), context_.paths.project, context_.paths.cwd, cases);
  }

  fs::path junit_path(const std::string& name, std::size_t index) const {
    std::string stem = fs::path(name).stem().string().substr(0, 60);
    std::ranges::replace_if(stem, [](char c) { return !is_word_char(c); }, '_');
    return context_.paths.out / "junit" / fmt::format("{}-{}.xml", index + 1, stem);
  }

  Command case_command(const std::string& name, std::size_t index) const {
    const auto lookup = [&](const Strings& path) {
      return path[0] == "case" ? Value(name) : Value(junit_path(name, index));
    };
    return script(pipeline::fill_holes(settings_["command"], lookup).string());
  }

  CaseResult run_case(const std::string& name, std::size_t index) const {
    CaseResult result;
    do {
      const int attempt = result.attempts + 1;
      result = try_case(name, index);
      result.attempts = attempt;
    } while (!result.failure.empty() && result.attempts <= settings_["retries"].integer_or(0));
    return result;
  }

  CaseResult try_case(const std::string& name, std::size_t index) const {
    const fs::path junit = junit_path(name, index);
    remove_tree(junit);
    const Command command = case_command(name, index);
    const ExitStatus status = run_logged(command, name, index);
    CaseResult result{.failure = status.ok() ? "" : status.describe()};
    try {
      const auto reported = read_junit(junit);
      // For other programs, 5 is a failure like any other.
      if (status.code == 5 &&
          (reported ? reported->total() == 0 : !promises_report_ && runs_only_pytest_)) {
        return {};
      }
      if (!reported && promises_report_) {
        throw Error("exited with status 0, but wrote no JUnit file");
      }
      result.counts = reported.value_or(TestCounts{.passed = status.ok() ? 1U : 0U});
      if (result.counts.failed > 0) {
        result.failure =
            (status.ok() ? "exited with status 0, but " : "") + result.counts.first_failure;
      }
    } catch (const Error& error) {
      if (status.ok()) result.failure = error.what();
    }
    return result;
  }

  /// Cases that run side by side are logged one after the other, as each ends.
  ExitStatus run_logged(const Command& command, const std::string& name, std::size_t index) const {
    const Resources resources{parse_duration(settings_["timeout"].string_or(""))};
    const std::string heading = fmt::format("--- case {}\n", name);
    if (context_.cpus == 1) {
      context_.log(heading);
      return context_.run(command, resources, {});
    }
    const File held = File::create(context_.paths.build / fmt::format("case-{}.log", index + 1));
    held.write(heading);
    const auto release = [&] {
      const std::scoped_lock lock(log_order_);
      held.stream([&](std::string_view bytes) { context_.log(bytes); });
    };
    try {
      const ExitStatus status =
          context_.run(command, resources, {[&](std::string_view bytes) { held.write(bytes); }});
      release();
      return status;
    } catch (const std::exception&) {
      release();
      throw;
    }
  }

  Context& context_;
  const Value& settings_;
  bool promises_report_;
  bool runs_only_pytest_;
  std::optional<Venv> venv_;
  mutable std::mutex log_order_;
};

}  // namespace

std::unique_ptr<Action> make_test(Context& context) { return std::make_unique<Test>(context); }

}  // namespace felloe::actions
