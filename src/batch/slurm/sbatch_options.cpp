// What a job asks of Slurm.

#include "batch/slurm/slurm.hpp"
#include "pipeline/template/filters.hpp"

namespace felloe::batch::slurm {
namespace {

/// In minutes, which is all that Slurm keeps.
std::optional<std::int64_t> time_limit(const pipeline::Job& job) {
  const auto timeout = job.spec.timeout;
  if (!timeout) return std::nullopt;
  Duration total = *timeout;
  for (int attempt = 2; attempt <= job.spec.retry.attempts; ++attempt) {
    total += job.spec.retry.delay_before(attempt) + *timeout;
  }
  return std::chrono::ceil<std::chrono::minutes>(total).count();
}

void add_place(Value& options, const Value& slurm) {
  for (const char* name : {"partition", "account", "qos", "constraint"}) {
    if (!slurm[name].string_or("").empty()) options.set(name, slurm[name]);
  }
}

std::string text_of(const Value& value) { return join(pipeline::to_texts(value), ","); }

bool is_gres_with_gpus(const Member& option) {
  return long_name(option.name) == "gres" && !option.value.is_bool() &&
         contains("," + text_of(option.value), ",gpu");
}

void add_own(Value& options, const Member& option) {
  const std::string name = long_name(option.name);
  const bool adds = name == "dependency" && options[name].is_string() && option.value.is_string();
  options.set(name,
              adds ? Value(options[name].string() + "," + option.value.string()) : option.value);
}

/// A table of sbatch's long options: true for a flag, false to leave one out.
Value own_options(const Request& request) {
  // Slurm expands % in this name, unless it holds a backslash, which then has to be doubled.
  const std::string special = contains(request.output.native(), "\\") ? "\\" : "%";
  Value options =
      Value::table({{"parsable", true},
                    {"job-name", request.token},
                    {"chdir", request.cwd},
                    {"output", replace_all(request.output.native(), special, special + special)},
                    {"open-mode", "append"},
                    {"export", "ALL"}});
  // Retries have one owner: felloe while it is there, and Slurm otherwise.
  const bool requeues = request.detached && request.job.spec.batch->resubmits > 0;
  if (!request.is_helper) options.set(requeues ? "requeue" : "no-requeue", true);
  // Where Slurm will not cancel a job whose need has failed, the job starts and skips itself.
  const bool cancels = request.job.keys["slurm"]["options"]["kill-on-invalid-dep"] != false;
  const auto& [to_succeed, to_end, lock] = request.after;
  Strings conditions;
  if (!to_succeed.empty()) {
    conditions.push_back((cancels ? "afterok:" : "afterany:") + join(to_succeed, ":"));
    options.set("kill-on-invalid-dep", "yes");
  }
  if (!to_end.empty()) conditions.push_back("afterany:" + join(to_end, ":"));
  if (!lock.empty()) conditions.emplace_back("singleton");
  if (!conditions.empty()) options.set("dependency", join(conditions, ","));
  return options;
}

Value options_for(const pipeline::Job& job, Value options) {
  const Value& slurm = job.keys["slurm"];
  options.set("nodes", job.spec.nodes);
  options.set("ntasks-per-node", job.spec.action.ranks_per_node);
  // Beside --ntasks, that is only the most on a node.
  if (job.spec.ranks() != job.spec.nodes * job.spec.action.ranks_per_node) {
    options.set("ntasks", job.spec.ranks());
  }
  if (const auto cpus = job.spec.cpus) {
    options.set("cpus-per-task", std::max(1, *cpus / job.spec.action.ranks_per_node));
  }
  if (const auto memory = job.spec.memory) {
    constexpr std::uint64_t mebibyte = 1 << 20;
    options.set("mem", fmt::format("{}M", (*memory + mebibyte - 1) / mebibyte));
  }
  // Two ways to ask for one thing are refused, so the user's replaces this one.
  const auto users = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::any_of(slurm["options"].members(), [&](const Member& option) {
      return option.value != false && is_one_of(long_name(option.name), names);
    });
  };
  const bool has_gres = std::ranges::any_of(slurm["options"].members(), is_gres_with_gpus);
  if (job.spec.gpus.min > 0 && !has_gres && !users({"gpus", "gpus-per-task"})) {
    options.set("gpus-per-node", job.spec.gpus.min);
  }
  if (users({"mem-per-cpu", "mem-per-gpu"})) options.set("mem", false);
  if (users({"ntasks"})) options.set("ntasks-per-node", false);
  if (users({"requeue"})) options.set("no-requeue", false);
  if (const auto minutes = time_limit(job)) options.set("time", *minutes);
  if (slurm["exclusive"] == true) options.set("exclusive", true);
  add_place(options, slurm);
  // Slurm's messages about the job's end follow its errors.
  if (users({"output"})) options.set("error", options["output"]);
  for (const Member& option : slurm["options"].members()) add_own(options, option);
  return options;
}

Value options_beside(const pipeline::Job& job, Value options) {
  options.set("nodes", 1);
  options.set("time", 10);
  add_place(options, job.keys["slurm"]);
  for (const Member& option : job.keys["slurm"]["options"].members()) {
    const std::string name = long_name(option.name);
    const bool is_about_place =
        is_one_of(name, {"account", "clusters", "comment", "constraint", "export", "partition",
                         "qos", "reservation", "wckey"}) ||
        name.starts_with("mail-");
    if (is_about_place || (option.value == false && name != "dependency")) {
      options.set(name, option.value);
    }
  }
  return options;
}

}  // namespace

std::string long_name(std::string_view written) {
  static const std::map<std::string_view, std::string_view> others{
      {"A", "account"},    {"a", "array"},  {"c", "cpus-per-task"}, {"cluster", "clusters"},
      {"d", "dependency"}, {"e", "error"},  {"G", "gpus"},          {"J", "job-name"},
      {"M", "clusters"},   {"o", "output"}, {"p", "partition"},     {"q", "qos"},
      {"t", "time"},       {"W", "wait"}};
  written.remove_prefix(std::min(written.find_first_not_of('-'), written.size()));
  const auto other = others.find(written);
  return std::string(other == others.end() ? written : other->second);
}

std::string option_of(const pipeline::Job& job, std::string_view name,
                      std::initializer_list<std::string_view> variables) {
  const Value options = options_for(job, Value::table());
  if (const Value& given = options[name]; !given.is_null() && !given.is_bool()) {
    return text_of(given);
  }
  for (const std::string_view variable : variables) {
    if (auto value = get_env(variable)) return std::move(*value);
  }
  return {};
}

bool options_ask_for_gpus(const pipeline::Job& job) {
  return contains(option_of(job, "gres", {"SBATCH_GRES"}), "gpu") ||
         std::ranges::any_of(
             Strings{"", "-per-node", "-per-socket", "-per-task"}, [&](const std::string& unit) {
               const std::string variable = "SBATCH_GPUS" + upper_case(replace_all(unit, "-", "_"));
               return !option_of(job, "gpus" + unit, {variable}).empty();
             });
}

Strings sbatch_command(const Request& request) {
  Value options =
      (request.is_helper ? options_beside : options_for)(request.job, own_options(request));
  // A singleton waits for the earlier jobs of its name.
  if (!request.after.lock.empty()) options.set("job-name", request.after.lock);
  Strings argv{"sbatch"};
  for (const auto& [name, value] : options.members()) {
    if (value == false) continue;
    const std::string text = value.is_bool() ? "" : text_of(value);
    if (name.size() == 1) {
      argv.push_back(("-" + name).append(text));
    } else {
      argv.push_back(fmt::format("--{}{}{}", name, value.is_bool() ? "" : "=", text));
    }
  }
  argv.push_back(request.script);
  return argv;
}

}  // namespace felloe::batch::slurm
