#include "worker/inside.hpp"

#include <unistd.h>

#include "base/error_value.hpp"
#include "base/json.hpp"
#include "base/terminal.hpp"
#include "exec/runtime.hpp"
#include "worker/ingredients.hpp"
#include "worker/shell.hpp"

namespace felloe::worker {
namespace {

void tell(std::string_view name, Value value) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  print(to_json(Value::table({{std::string(name), std::move(value)}})) + "\n");
}

gpu::Devices devices_from(const Value& value) {
  gpu::Devices devices;
  for (const Value& one : value.items()) {
    devices.push_back({.vendor = static_cast<gpu::Vendor>(one["vendor"].integer()),
                       .selector = one["selector"].string(),
                       .arch = one["arch"].string(),
                       .uuid = one["uuid"].string()});
  }
  return devices;
}

template <typename Pairs>
Value table_of(const Pairs& pairs) {
  Value::Table table;
  for (const auto& [name, value] : pairs) table.push_back({name, value});
  return table;
}

Value prepared(JobContext& context) {
  const actions::Ingredients ingredients = actions::make_action(context)->prepare();
  Value answer =
      Value::table({{"globs", ingredients.globs}, {"facts", table_of(ingredients.facts)}});
  if (context.job->cacheable())
    answer.set("tools", table_of(fingerprint_tools(context, ingredients)));
  if (const auto& source = ingredients.source) {
    answer.set(
        "source",
        Value::table({{"folder", source->folder},
                      {"git_version", source->git_version ? Value(*source->git_version) : Value()},
                      {"build_script", source->build_script},
                      {"copy", source->copy}}));
  }
  return answer;
}

Value performed(JobContext& context) {
  const auto action = actions::make_action(context);
  action->prepare();
  const actions::Product product = action->run();
  return Value::table({{"note", product.note},
                       {"host_files", product.host_files},
                       {"holds_project_path", product.holds_project_path},
                       {"facts", product.facts},
                       {"partial", product.partial}});
}

Value answer_to(std::string_view task, JobContext& context) {
  context.fill();
  context.start_clock();
  if (task == "prepare") return prepared(context);
  if (task == "run") return performed(context);
  const ExitStatus status =
      context.run(context.script(context.keys["retry"]["reset"].string()), {}, {});
  return Value::table({{"code", status.code}, {"signal", status.signal}});
}

/// All of the image's variables reach every job, since its id is in the key.
void settle_in(Inheritance& inheritance, const Value& about, const fs::path& spare_home) {
  Environment& env = inheritance.everything;
  for (const auto& [name, value] : about["env"].members()) env.emplace(name, value.string());
  env.emplace("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
  // The image has no entry for the caller. The engine then leaves HOME at / or the working folder.
  env.emplace("USER", ::geteuid() == 0 ? "root" : about["user"].string());
  const std::string home = get_env("HOME", env).value_or("/");
  if (home == "/" || about["project"] == home || ::access(home.c_str(), W_OK) != 0) {
    make_folders(spare_home);
    env["HOME"] = spare_home;
  }
  inheritance.cached = env;
}

}  // namespace

int serve_inside(const fs::path& request_file) {
  const Value request = parse_json(read_file(request_file));
  const std::string& task = request["task"].string();
  exec::become_init(task != "shell");
  try {
    const Value& about = request["about"];
    const pipeline::Job job = pipeline::job_from_value(about["job"]);
    const exec::Host host;
    Site site(about["project"].string(), host, {}, {});
    settle_in(site.inheritance, about, fmt::format("/tmp/home-{}", ::geteuid()));
    const Assignment assignment{.log = about["log"].string(),
                                .cpus = static_cast<int>(about["cpus"].integer()),
                                .gpus = devices_from(about["gpus"]),
                                .only_failed = about["only_failed"].boolean(),
                                .on_warning = [](const Diagnostic& warning) {
                                  tell("warnings", felloe::to_value({warning}));
                                }};
    JobContext context(site, job, assignment);
    if (task == "shell") {
      const Value& script = request["script"];
      return open_shell(context, script.is_null() ? std::nullopt : std::optional(script.string()));
    }
    tell("answer", answer_to(task, context));
    return 0;
  } catch (const std::exception& exception) {
    if (task == "shell" || stop_signal() != 0) throw;
    tell("errors", felloe::to_value(as_error(exception).diagnostics()));
    return 0;
  }
}

Value to_value(const gpu::Devices& devices) {
  Value::List all;
  for (const gpu::Device& device : devices) {
    all.push_back(Value::table({{"vendor", static_cast<int>(device.vendor)},
                                {"selector", device.selector},
                                {"arch", device.arch},
                                {"uuid", device.uuid}}));
  }
  return all;
}

actions::Ingredients ingredients_from(const Value& answer) {
  actions::Ingredients ingredients{.globs = answer["globs"].strings()};
  for (const auto& [name, value] : answer["facts"].members())
    ingredients.facts.emplace_back(name, value.string());
  auto& tools = ingredients.tools.emplace();
  for (const auto& [name, value] : answer["tools"].members()) tools[name] = value.string();
  if (const Value& source = answer["source"]; !source.is_null()) {
    ingredients.source = {.folder = source["folder"].string(),
                          .build_script = source["build_script"].string(),
                          .copy = source["copy"].string()};
    if (!source["git_version"].is_null())
      ingredients.source->git_version = source["git_version"].boolean();
  }
  return ingredients;
}

actions::Product product_from(const Value& answer) {
  return {.note = answer["note"].string(),
          .host_files = answer["host_files"].strings(),
          .holds_project_path = answer["holds_project_path"].boolean(),
          .facts = answer["facts"],
          .partial = answer["partial"].boolean()};
}

}  // namespace felloe::worker
