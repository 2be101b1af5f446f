#include <set>

#include "actions/action.hpp"
#include "actions/compile/venv.hpp"
#include "actions/test/case_history.hpp"
#include "actions/test/case_runner.hpp"
#include "actions/test/import_guard.hpp"
#include "base/glob.hpp"
#include "wheel/requirement.hpp"

namespace felloe::actions {
namespace {

using Attempts = std::vector<Attempt>;

class Test final : public Action {
 public:
  explicit Test(Context& context) : context_(context), settings_(context.settings) {
    if (!settings_["python"].is_null() || !settings_["install"].is_null()) {
      venv_.emplace(context, Venv::Use::install, settings_["python"].string_or(""),
                    settings_["install"].strings());
    }
  }

  ActionInputs prepare() override {
    ActionInputs inputs;
    for (const std::string& file : matches("files")) {
      inputs.globs.push_back(context_.paths.cwd / file);
    }
    if (!venv_ && settings_["imports"] == true) {
      throw Error("test.imports has nothing to import").fix("name the wheels in test.install");
    }
    if (!venv_) return inputs;
    take_torch_of_the_build(inputs);
    venv_->prepare(inputs);
    return inputs;
  }

  ActionResult run() override {
    make_folders(context_.paths.build);
    CaseHistory history(context_);
    if (!context_.only_failed) history.unsettle();
    const auto earlier =
        context_.only_failed ? history.open_failures() : std::map<std::string, OpenFailure>();
    const auto tried = failed_attempts();
    CaseRunner runner(context_, shell_setup(), imports());

    // Only a script that lists the cases needs the environment before they are known.
    const bool has_listing = !settings_["cases-from"].is_null();
    if (venv_ && has_listing) venv_->create(torch_);
    const Strings all = find_cases();
    if (has_listing) {
      require_listed(collect(earlier, [](const auto& entry) { return entry.first; }), all);
      require_listed(collect(tried, [](const auto& entry) { return entry.first; }), all);
    }
    history.keep_only(all);
    const Strings chosen = context_.only_failed ? history.unsettled(all) : all;
    CaseResults results{.nodes = context_.nodes,
                        .left_out = all.size() - chosen.size(),
                        .scaling = settings_["scaling"]};
    for (const std::string& name : chosen) {
      const auto found = tried.find(context_.masked(name));
      results.cases.push_back({name, found == tried.end() ? Attempts() : found->second});
    }
    if (!chosen.empty()) {
      if (venv_ && !has_listing) venv_->create(torch_);
      guard_imports(all);
      const auto order = history.longest_first(chosen);
      run_and_record(history, results,
                     [&](const auto& save) { runner.run(results, order, earlier, save); });
    }

    for (const std::string& name : waiting_tests(results)) {
      context_.log(fmt::format("waited for a GPU: {}\n", name));
    }
    const std::string remark = report_source_imports();
    const std::string note = context_.masked(judge(results) + metrics_remark(results) + remark);
    context_.log(note + "\n");
    return {.note = note, .partial = results.left_out > 0};
  }

  std::vector<Command> commands() const override {
    std::vector<Command> steps = venv_ ? venv_->commands(torch_) : std::vector<Command>();
    Strings cases = without_excluded(listed_cases());
    if (!settings_["cases-from"].is_null()) {
      steps.push_back(script(settings_["cases-from"].string()));
    }
    if (!settings_["command"].is_null() && (!settings_["cases-from"].is_null() || cases.empty())) {
      cases.emplace_back("<case>");
    }
    const CaseRunner runner(context_, shell_setup(), imports());
    for (std::size_t at = 0; at < cases.size(); ++at) {
      steps.push_back(runner.preview(cases[at], at));
    }
    return steps;
  }

  std::vector<HostFolder> host_folders() const override { return history_folders(context_); }
  Command shell_setup() const override { return script(""); }
  void enter(const std::function<void()>& shell) override { venv_ ? venv_->enter(shell) : shell(); }

 private:
  /// Tests get the very torch that an upstream job built with, unless `install` names one.
  void take_torch_of_the_build(ActionInputs& inputs) {
    const auto names_torch = [](const std::string& item) {
      const auto requirement = wheel::parse_requirement(item);
      return requirement && requirement->is_for("torch") &&
             !(requirement->versions.empty() && requirement->url.empty());
    };
    if (std::ranges::any_of(settings_["install"].strings(), names_torch)) return;
    for (const Value& facts : context_.upstream_facts) {
      if (facts["torch"].is_null()) continue;
      torch_.push_back(facts["torch"].string());
      inputs.facts.emplace_back("the build's torch", torch_.back());
      if (facts["torch_installed_for"].is_null()) continue;
      venv_->default_to(facts["torch_installed_for"].string());
      venv_->share_installed_packages();
    }
  }

  void use_environment(const std::function<void()>& work) const {
    venv_ ? venv_->use(work) : work();
  }

  BuiltinCases imports() const {
    return venv_ && settings_["imports"] == true ? import_cases(venv_->local_wheels())
                                                 : BuiltinCases();
  }

  /// Those of the step's earlier attempts, by the masked names of their cases.
  std::map<std::string, Attempts> failed_attempts() const {
    std::map<std::string, Attempts> failed;
    for (CaseResult& result : case_results_from(context_.details()).cases) {
      for (Attempt& attempt : result.attempts) {
        if (!has_failed(attempt.verdict)) continue;
        std::erase_if(attempt.tests, std::not_fn(&TestResult::is_failure));
        failed[result.name].push_back(std::move(attempt));
      }
    }
    return failed;
  }

  /// A script may list the cases of a GPU only while that is up.
  void require_listed(const Strings& failed, const Strings& cases) const {
    if (failed.empty()) return;
    std::set<std::string> listed;
    for (const std::string& name : cases) listed.insert(context_.masked(name));
    Strings missing = without_excluded(failed);
    std::erase_if(missing, [&](const std::string& name) { return listed.contains(name); });
    if (missing.empty()) return;
    throw Error("test.cases-from no longer lists what has failed: {}", some_of(missing))
        .fix("if it is gone for good, run again without --failed");
  }

  /// What was learnt is kept even if the job is interrupted, runs out of time, or is killed.
  void run_and_record(CaseHistory& history, const CaseResults& results,
                      const std::function<void(const CaseRunner::Checkpoint&)>& run_cases) const {
    const auto save = [&](const CaseResults& so_far) {
      history.record(so_far.cases);
      const auto has_started = [](const CaseResult& result) { return !result.attempts.empty(); };
      if (std::ranges::any_of(so_far.cases, has_started)) context_.set_details(to_value(so_far));
    };
    std::exception_ptr stop;
    try {
      use_environment([&] { run_cases(save); });
    } catch (const std::exception&) {
      stop = std::current_exception();
    }
    save(results);
    if (stop) std::rethrow_exception(stop);
  }

  Command script(const std::string& text) const {
    Command command = context_.script(text);
    // Tests run in the project's folder, which other jobs are hashing.
    command.env.emplace("PYTHONDONTWRITEBYTECODE", "1");
    if (venv_) {
      command.env = venv_->activate(std::move(command.env));
    } else {
      std::string& path = command.env["PYTHONPATH"];
      path = watch_folder().string() + (path.empty() ? "" : ":" + path);
    }
    command.env["PYTEST_ADDOPTS"] +=
        " -o " + shell_word("cache_dir=" + (context_.paths.build / "pytest").string());
    if (settings_["wait-for-gpu"] == true && context_.gpus.empty()) {
      command.env["PYTEST_ADDOPTS"] += " --maxfail=0";
    }
    // Tests inside the package are found in the tree, and imported from the wheel.
    if (venv_) command.env.emplace("PY_IGNORE_IMPORTMISMATCH", "1");
    return command;
  }

  /// The files that match the globs of a key.
  Strings matches(std::string_view key) const {
    const fs::path& cwd = context_.paths.cwd;
    Strings files;
    for (const std::string& pattern : settings_[key].strings()) {
      for (const fs::path file : expand_glob(cwd, pattern, is_hidden)) {
        files.push_back(pattern.starts_with('/') ? file : file.lexically_relative(cwd));
      }
    }
    return files;
  }

  Strings listed_cases() const {
    Strings cases;
    for (const auto& [name, script] : imports()) cases.push_back(name);
    append(cases, matches("files"));
    for (std::string& name : settings_["cases"].strings()) cases.push_back(std::move(name));
    return cases;
  }

  Strings printed_cases(const Strings& listed) const {
    if (settings_["cases-from"].is_null()) return {};
    guard_imports(listed);
    const fs::path listing = context_.paths.build / "cases";
    // Through a file, so that its complaints still reach the log.
    const std::string redirect = fmt::format("exec >{}\n", shell_word(listing.native()));
    use_environment([&] {
      context_.require("test.cases-from", script(redirect + settings_["cases-from"].string()));
    });
    const std::string text = read_text(listing);
    return collect(lines(text), trim);
  }

  /// Also without repeats and blanks.
  Strings without_excluded(Strings cases) const {
    std::set<std::string> seen{""};
    for (const Strings& excluded : {matches("exclude"), settings_["exclude"].strings()}) {
      seen.insert(excluded.begin(), excluded.end());
    }
    std::erase_if(cases, [&](const std::string& name) { return !seen.insert(name).second; });
    return cases;
  }

  Strings find_cases() const {
    Strings found = listed_cases();
    for (std::string& name : printed_cases(found)) found.push_back(std::move(name));
    Strings cases = without_excluded(found);
    if (cases.empty()) throw Error("there are no test cases").fix(why_no_cases(found));
    for (const std::string& pattern : settings_["files"].strings()) {
      if (!expand_glob(context_.paths.cwd, pattern, is_hidden).empty()) continue;
      context_.warn({.message = fmt::format("'{}' in test.files matches no file", pattern)});
    }
    return cases;
  }

  std::string why_no_cases(const Strings& found) const {
    if (!found.empty() && !settings_["exclude"].is_null()) return "test.exclude leaves none";
    if (settings_["command"].is_null()) return "test.imports needs wheels in test.install";
    if (settings_["files"].is_null()) return "check test.cases and test.cases-from";
    return fmt::format("nothing in {} matches {}", context_.paths.cwd.string(),
                       join(settings_["files"].strings(), ", "));
  }

  fs::path watch_folder() const { return context_.paths.build / "import-watch"; }

  void guard_imports(const Strings& cases) const {
    const auto install = venv_ ? install_import_guard : install_import_watch;
    install(venv_ ? venv_->site_folder() : watch_folder(), context_.paths.project,
            context_.paths.cwd,
            collect(cases, [&](const auto& name) { return context_.masked(name); }));
  }

  bool needs_a_wheel() const {
    return std::ranges::any_of(context_.upstream_outs, [](const fs::path& out) {
      return std::ranges::any_of(list_folder(out),
                                 [](const auto& name) { return name.ends_with(".whl"); });
    });
  }

  /// Returns a remark for the job's note, which a cached job still shows.
  std::string report_source_imports() const {
    const auto [all, also_installed] = source_imports(watch_folder());
    if (all.empty()) return {};
    if (!also_installed.empty() || needs_a_wheel()) {
      context_.warn(
          {.message = fmt::format("its tests imported {} from the source tree, and not {}",
                                  some_of(also_installed.empty() ? all : also_installed, ", "),
                                  also_installed.empty() ? "from the wheel" : "as it is installed"),
           .fix = "to test a wheel, name it in test.install"});
    }
    return fmt::format(", with {} from the source tree", some_of(all, ", "));
  }

  Context& context_;
  const Value& settings_;
  std::optional<Venv> venv_;
  Strings torch_;
};

pipeline::Keys test_keys() {
  using enum pipeline::Type;
  return {
      {"files", texts, "Globs; each file is a case"},
      {"cases", texts, "The cases, by name"},
      {"cases-from", script, "Prints a case on each line"},
      {"imports", flag, "Adds a case that imports each package and module of the installed wheels"},
      {"wait-for-gpu", flag,
       "Without a GPU, tests that fail for lack of one are listed as waiting"},
      {"exclude", texts, "Globs and names of cases to leave out"},
      {"command", script, "Runs for each case"},
      {"python", text, "The interpreter for a fresh environment"},
      {"install", texts, "Requirements and wheels for a fresh environment"},
      {"timeout", duration, "The limit for one case"},
      pipeline::from_zero("retries", "Further tries for a failed case"),
      pipeline::from_zero("gpus", "The devices that each case borrows"),
      {"ranks-per-node", count, "Runs each case under a launcher, with so many ranks on each node"},
      {"launcher", texts, "srun, mpirun or a command of your own, with its options"},
      pipeline::from_zero("gpus-per-rank", "The devices that each rank sees"),
      {"rank-var", text, "The variable that holds a rank's index on its node"},
  };
}

pipeline::ActionTraits traits(const pipeline::Job& job) {
  const Value& keys = job.settings();
  const int ranks = static_cast<int>(keys["ranks-per-node"].integer_or(1));
  const auto is_for_mpi = [](const Member& key) {
    return is_one_of(key.name, {"ranks-per-node", "launcher", "gpus-per-rank", "rank-var"});
  };
  return {.why_uncached = without_inputs(job),
          .has_cases = true,
          .launches_ranks = std::ranges::any_of(keys.members(), is_for_mpi),
          .ranks_per_node = ranks,
          .gpus_for_ranks = ranks * static_cast<int>(keys["gpus-per-rank"].integer_or(0)),
          .gpus_per_case = static_cast<int>(keys["gpus"].integer_or(0))};
}

void check(const pipeline::Job& job) {
  check_metrics(job);
  const Value& keys = job.settings();
  const bool names_cases =
      !keys["files"].is_null() || !keys["cases"].is_null() || !keys["cases-from"].is_null();
  const bool imports = keys["imports"] == true;
  if (keys["command"].is_null() && (names_cases || !imports)) {
    throw Error("the step '{}' has no test.command", job.step)
        .fix(R"(add test.command = "pytest {{ case }}")");
  }
  if (!names_cases && !imports) {
    throw Error("the step '{}' has no test cases", job.step)
        .fix("add test.files, test.cases or test.cases-from");
  }
  const pipeline::ActionTraits& needs = job.spec.action;
  if (!keys["gpus"].is_null() && needs.gpus_for_ranks > needs.gpus_per_case) {
    throw Error("in the step '{}', {} with {} each need more than the {} of test.gpus", job.step,
                counted(needs.ranks_per_node, "rank"),
                counted(keys["gpus-per-rank"].integer(), "GPU"), needs.gpus_per_case)
        .fix("leave test.gpus out");
  }
  const std::string name = keys["rank-var"].string_or("");
  if (!std::ranges::all_of(name, is_word_char) || name.find_first_of("0123456789") == 0) {
    throw Error("'{}' in test.rank-var is not the name of a variable", name)
        .fix("write it without $, as in \"SLURM_LOCALID\"");
  }
}

}  // namespace

Definition define_test() {
  return {{.key = {"test", pipeline::Type::table, "Run a command for each test case",
                   test_keys() + metric_keys()},
           .placeholders = {{"case", "test.command"}, {"junit", "test.command"}},
           .traits = traits,
           .check = check,
           .forget_passes = CaseHistory::forget_passes},
          make<Test>};
}

}  // namespace felloe::actions
