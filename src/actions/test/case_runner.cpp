#include "actions/test/case_runner.hpp"

#include "base/secrets/known.hpp"
#include "base/threads.hpp"
#include "pipeline/template/holes.hpp"
#include "store/tree.hpp"

namespace felloe::actions {
namespace {

Strings device_names(gpu::Vendor vendor, Strings selectors) {
  for (std::string& name : selectors) name = fmt::format("{}:{}", gpu::vendor_name(vendor), name);
  return selectors;
}

Strings device_names(const gpu::Devices& devices) {
  const Strings selectors = collect(devices, &gpu::Device::selector);
  return devices.empty() ? selectors : device_names(devices.front().vendor, selectors);
}

std::string heading(const CaseResult& result, const Strings& gpus) {
  Strings remarks;
  if (!gpus.empty()) remarks.push_back("on " + join(gpus, ", "));
  if (result.attempts.size() > 1) remarks.push_back(fmt::format("try {}", result.attempts.size()));
  return "case " + result.name + (remarks.empty() ? "" : " (" + join(remarks, "; ") + ")");
}

std::string ending(const Attempt& attempt) {
  if (is_failure(attempt.verdict)) return attempt.reason;
  if (attempt.verdict == Verdict::empty) return "has no tests";
  return fmt::format("{} in {}", verdict_name(attempt.verdict), format_duration(attempt.time));
}

void require_gpus(const Context& context) {
  const int wanted = gpus_per_case(context);
  const bool may_do_without = context.job->keys["gpus"]["min"] == 0;
  if (std::ssize(context.gpus) >= wanted || (context.gpus.empty() && may_do_without)) return;
  throw Error("each case needs {}, and the job has {}", counted(wanted, "GPU"), context.gpus.size())
      .fix(fmt::format("give the step `gpus = {}` or more", wanted));
}

}  // namespace

CaseRunner::CaseRunner(Context& context, Command shell_setup, BuiltinCases builtin)
    : context_(context),
      settings_(context.settings),
      shell_setup_(std::move(shell_setup)),
      builtin_(std::move(builtin)),
      classifier_(context),
      meter_(context) {
  if (context.job->spec.action.launches_ranks) launcher_.emplace(context);
}

void CaseRunner::run(CaseResults& results, const std::vector<std::size_t>& order,
                     const std::map<std::string, OpenFailure>& earlier,
                     const Checkpoint& checkpoint) {
  require_gpus(context_);
  if (launcher_) {
    launcher_->adapt(shell_setup_);
    context_.log(fmt::format("--- each case runs under {}\n", shell_line(launcher_->argv())));
    results.ranks = launcher_->plan().count;
  }
  make_folders(context_.paths.out / "junit");
  if (context_.job->cacheable()) store::settle_permissions(context_.paths.out);
  case_count_ = order.size();
  side_by_side_ = cases_at_once() > 1 && order.size() > 1;
  std::mutex mutex;
  Clock::time_point saved = Clock::now();
  bool any_failed = false;
  parallel_for(order.size(), cases_at_once(), [&](std::size_t at) {
    // Apart from `results`, which a checkpoint may read meanwhile.
    CaseResult result = results.cases[order[at]];
    std::optional<OpenFailure> before;
    if (earlier.contains(result.name)) before = earlier.at(result.name);
    if (!result.attempts.empty()) before = failure_of(result.last());
    std::exception_ptr stop;
    try {
      run_case(result, order[at], std::move(before));
    } catch (const std::exception&) {
      stop = std::current_exception();
    }
    const std::scoped_lock lock(mutex);
    const bool is_news = is_failure(result.verdict()) && !std::exchange(any_failed, true);
    results.cases[order[at]] = std::move(result);
    if (stop) std::rethrow_exception(stop);
    if (!is_news && elapsed_since(saved) < std::chrono::seconds(5)) return;
    checkpoint(results);
    saved = Clock::now();
  });
  meter_.record(results);
}

Command CaseRunner::preview(const std::string& name, std::size_t index) const {
  Command command = command_for(name, junit_path(name, index));
  if (launcher_) {
    std::string& script = command.argv.back();
    script = fmt::format("{} bash -c {}", shell_line(launcher_->argv()), shell_word(script));
  }
  return command;
}

int CaseRunner::cases_at_once() const {
  if (launcher_ && !launcher_->allows_several_at_once()) return 1;
  const int gpus_each = gpus_per_case(context_);
  if (gpus_each > 0 && !context_.gpus.empty()) {
    return static_cast<int>(context_.gpus.size()) / gpus_each;
  }
  return context_.cpus / context_.job->spec.action.ranks_per_node;
}

void CaseRunner::run_case(CaseResult& result, std::size_t index,
                          std::optional<OpenFailure> before) {
  std::int64_t retries = settings_["retries"].integer_or(0);
  const fs::path hold = context_.paths.build / fmt::format("case-{}.log", index + 1);
  for (bool again = true; again;) {
    CaseLog log(context_, side_by_side_ ? std::optional(hold) : std::nullopt);
    Attempt& attempt = result.attempts.emplace_back();
    try {
      make_attempt(result, index, log, before);
    } catch (const std::exception&) {
      attempt.verdict = Verdict::unfinished;
      attempt.reason = "was stopped with its job";
      if (attempt.started_ms > 0) {
        attempt.time = Duration(now_ms() - attempt.started_ms);
      }
      attempt.output = log.tail();
      log.finish(log_order_);
      throw;
    }
    const bool failed = is_failure(attempt.verdict);
    again = failed && retries-- > 0;
    if (failed || meter_.reads_output() || meter_.repeats() > 1) attempt.output = log.tail();
    if (again) before = failure_of(attempt);
    if (again) std::erase_if(attempt.tests, std::not_fn(&TestResult::is_failure));
    log.remark(fmt::format("{} {} [{}/{}]", result.name, ending(attempt),
                           again ? ended_.load() : ++ended_, case_count_));
    log.finish(log_order_);
  }
}

void CaseRunner::make_attempt(CaseResult& result, std::size_t index, CaseLog& log,
                              const std::optional<OpenFailure>& before) {
  Attempt& attempt = result.attempts.back();
  Strings outputs;
  std::vector<Duration> times;
  while (std::ssize(times) < meter_.repeats()) {
    log.start_run(meter_.reads_output());
    classifier_.judge(attempt, try_case(result, index, log), before);
    if (attempt.verdict != Verdict::passed) return;
    outputs.push_back(log.text());
    times.push_back(attempt.time);
  }
  std::ranges::sort(times);
  attempt.time = times[times.size() / 2];
  meter_.judge(result.name, attempt, outputs);
}

CaseOutput CaseRunner::try_case(CaseResult& result, std::size_t index, CaseLog& log) {
  Attempt& attempt = result.attempts.back();
  const fs::path junit = junit_path(result.name, index);
  remove_tree(junit);
  std::optional<TempFolder> ranks;
  if (launcher_) ranks.emplace(context_.paths.build);
  const Command command =
      ranks ? launcher_->launch(
                  command_for(result.name, ranks->path() / fmt::format("{}.xml", rank_name_token)),
                  ranks->path())
            : command_for(result.name, junit);

  const int gpus = gpus_per_case(context_);
  Clock::time_point began;
  const auto on_lent = [&](const gpu::Devices& devices) {
    const Strings names = gpus > 0 ? device_names(devices) : Strings();
    if (!names.empty()) attempt.places = {{.gpus = names}};
    log.remark(heading(result, names));
    if (attempt.started_ms == 0) attempt.started_ms = now_ms();
    began = Clock::now();
  };
  const ExitStatus status =
      context_.run(command, {parse_duration(settings_["timeout"].string_or("")), gpus, on_lent},
                   {[&](std::string_view bytes) { log.write(bytes); }});
  attempt.time = elapsed_since(began);
  CaseOutput output = ranks ? question_ranks(ranks->path(), junit, status, attempt)
                            : CaseOutput{.status = status, .reports = {junit}};
  output.tail = log.tail();
  output.is_builtin = builtin_.contains(result.name);
  for (const fs::path& report : output.reports) mask_file(report);
  return output;
}

CaseOutput CaseRunner::question_ranks(const fs::path& folder, const fs::path& junit,
                                      const ExitStatus& status, Attempt& attempt) const {
  const RankPlan& plan = launcher_->plan();
  const std::vector<Rank> ranks = read_ranks(folder);
  CaseOutput output{.status = status};
  if (!status.timed_out) {
    output.launch_fault = launch_fault(folder, plan, ranks, status);
    if (const Rank* culprit = culprit_among(ranks)) {
      output.status = {.code = *culprit->status};
      output.culprit = fmt::format(" on rank {}", culprit->number.value_or(culprit - ranks.data()));
    }
  }
  attempt.places.clear();
  for (const Rank& rank : ranks) {
    const Place place{rank.host, plan.vendor ? device_names(*plan.vendor, rank.gpus) : Strings()};
    if (!contains(attempt.places, place)) attempt.places.push_back(place);
    const fs::path written = folder / (rank.name + ".xml");
    const fs::path kept =
        fs::path(junit).replace_extension(fmt::format(".rank{}.xml", &rank - ranks.data()));
    remove_tree(kept);
    if (is_file(written)) fs::rename(written, output.reports.emplace_back(kept));
  }
  return output;
}

fs::path CaseRunner::junit_path(const std::string& name, std::size_t index) const {
  std::string stem = fs::path(context_.masked(name)).stem().string().substr(0, 60);
  std::ranges::replace_if(stem, std::not_fn(is_word_char), '_');
  return context_.paths.out / "junit" / fmt::format("{}-{}.xml", index + 1, stem);
}

Command CaseRunner::command_for(const std::string& name, const fs::path& junit) const {
  const auto lookup = [&](const Strings& path) {
    return path[0] == "case" ? Value(name) : Value(junit);
  };
  Command command = shell_setup_;
  const auto builtin = builtin_.find(name);
  command.argv.back() = builtin != builtin_.end()
                            ? builtin->second
                            : pipeline::fill_holes(settings_["command"], lookup).string();
  return command;
}

}  // namespace felloe::actions
