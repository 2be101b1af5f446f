#include "actions/finish_wheel.hpp"

#include <algorithm>
#include <set>

#include "actions/build.hpp"
#include "actions/jax_plugin.hpp"
#include "base/append.hpp"
#include "base/needle.hpp"
#include "pipeline/filters.hpp"
#include "wheel/check.hpp"
#include "wheel/edit.hpp"
#include "wheel/members.hpp"
#include "wheel/prune.hpp"
#include "wheel/repair.hpp"
#include "wheel/target.hpp"

namespace felloe::actions {
namespace {

using Wheels = std::vector<fs::path>;

fs::path rename(Context& context, const fs::path& built) {
  const auto given = [&](std::string_view key) {
    const Value& value = context.settings[key];
    return value.is_null() ? std::nullopt : std::optional(value.string());
  };
  const wheel::EditOptions options{.out_folder = context.paths.build / "renamed",
                                   .name = given("name"),
                                   .version = given("version"),
                                   .local_version = given("local-version"),
                                   .source_date_epoch = source_date(context),
                                   .work = work_for(context)};
  return options.name || options.version || options.local_version ? wheel::edit(built, options)
                                                                  : built;
}

/// What upstream jobs have built is looked at before this machine's libraries: the wheel was linked
/// against it, and an older copy may be installed.
wheel::SearchPath search_path(const Context& context) {
  wheel::SearchPath search;
  for (const std::string& folder :
       split(get_env("LD_LIBRARY_PATH", context.env).value_or(""), ':')) {
    search.library_path.push_back(absolute_in(context.paths.project, folder));
  }
  for (const fs::path& out : context.upstream_outs) {
    search.library_path.insert(search.library_path.end(), {out / "lib", out / "lib64", out});
  }
  // Its $ORIGIN is another folder once it is in the wheel.
  if (const auto plugin = jax_plugin_file(context)) {
    search.fallback.push_back(plugin->parent_path());
  }
  // Toolkits are often missing from ld.so.conf.
  for (const std::string_view variable : {"CUDA_HOME", "CUDA_PATH", "ROCM_HOME", "ROCM_PATH"}) {
    if (const auto root = get_env(variable, context.env)) {
      search.fallback.insert(search.fallback.end(), {*root + "/lib64", *root + "/lib"});
    }
  }
  if (const auto nvcc = find_program("nvcc", context.env)) {
    search.fallback.push_back(fs::canonical(*nvcc).parent_path().parent_path() / "lib64");
  }
  return search;
}

gpu::Archs archs_of(const Context& context) {
  return gpu::parse_archs(context.settings["archs"].strings());
}

Strings provider_items(const Context& context) {
  Strings items = context.settings["provided-by"].strings();
  for (std::string& item : items) {
    if (wheel::is_provider_path(item)) item = absolute_in(context.paths.project, item);
  }
  return items;
}

std::vector<wheel::Addition> read_additions(const Value& tables, const fs::path& project) {
  std::vector<wheel::Addition> additions;
  for (const Value& table : tables.items()) {
    if (table["from"].is_null() || table["to"].is_null()) {
      throw Error("each item of 'wheel.add' needs `from` and `to`")
          .fix(R"(write { from = "libnuma.so", to = "mypackage/lib/" })");
    }
    wheel::Folders search;
    for (const std::string& folder : pipeline::to_texts(table["search"])) {
      search.push_back(absolute_in(project, folder));
    }
    for (const std::string& from : pipeline::to_texts(table["from"])) {
      wheel::Addition addition{from, table["to"].string(), search,
                               table["optional"].boolean_or(false)};
      wheel::require_valid(addition);
      if (!addition.is_searched_for()) addition.from = absolute_in(project, from);
      additions.push_back(std::move(addition));
    }
  }
  return additions;
}

wheel::RepairOptions repair_options(Context& context, const fs::path& python) {
  const Value& settings = context.settings;
  const auto ask_python = [&] {
    Command query = wheel::site_folders_query(python.empty() ? "python3" : python);
    query.env = context.env;
    return context.ask(query).value_or("");
  };
  return {.out_folder = context.paths.build / "repaired",
          .plat = settings["plat"].string_or("auto"),
          .allow_pure = true,
          .search = search_path(context),
          .exclude = settings["exclude"].strings(),
          .exclude_all = settings["exclude-all"].boolean_or(false),
          .providers = wheel::find_providers(provider_items(context), ask_python),
          .archs = archs_of(context),
          .fast = settings["fast"].boolean_or(false),
          .source_date_epoch = source_date(context),
          .store = context.store,
          .work = work_for(context)};
}

/// Returns what the wheels are to find elsewhere.
Strings repair(Context& context, Wheels& wheels, const fs::path& python, Product& product) {
  wheel::RepairOptions options = repair_options(context, python);
  const auto additions = read_additions(context.settings["add"], context.paths.project);
  const bool are_all_pure = std::ranges::all_of(wheels, wheel::is_tagged_pure);
  std::vector<wheel::Repaired> results;
  Strings elsewhere = options.exclude;
  for (fs::path& path : wheels) {
    options.additions =
        are_all_pure || !wheel::is_tagged_pure(path) ? additions : decltype(additions)();
    const wheel::Repaired& repaired = results.emplace_back(wheel::repair(path, options));
    path = repaired.wheel;
    options.spared.push_back(path);
    append(product.host_files, repaired.host_files);
    append(elsewhere, repaired.excluded);
    append(elsewhere, repaired.provided);
  }
  wheel::warn_of_unused(options, results);
  return elsewhere;
}

void prune(Context& context, Wheels& wheels) {
  const wheel::PruneOptions options{.out_folder = context.paths.build / "pruned",
                                    .archs = archs_of(context),
                                    .fast = context.settings["fast"].boolean_or(false),
                                    .source_date_epoch = source_date(context),
                                    .work = work_for(context)};
  for (fs::path& path : wheels) {
    const wheel::Pruned pruned = wheel::prune(path, options);
    path = pruned.wheel;
    options.work.log(fmt::format("pruning {} {}", path.filename().string(), pruned.summary()));
  }
  context.warn(wheel::prune_caveats());
}

Value details_of(const wheel::Checked& checked) {
  return Value::table({{"name", checked.wheel.filename()},
                       {"bytes", fs::file_size(checked.wheel)},
                       {"device_code", gpu::to_value(checked.device_code)}});
}

void check(Context& context, const Wheels& wheels, const Strings& provided_elsewhere) {
  const Value& settings = context.settings;
  const wheel::CheckOptions options{.max_size = parse_size(settings["max-size"].string_or("")),
                                    .exclude = provided_elsewhere,
                                    .archs = archs_of(context),
                                    .allow = settings["allow"].strings(),
                                    .work = work_for(context)};
  std::vector<Diagnostic> errors;
  Value details;
  for (const wheel::Checked& checked : wheel::check_together(wheels, options)) {
    details.push(details_of(checked));
    for (const wheel::Finding& finding : checked.findings) {
      if (finding.severity == Severity::error) {
        errors.push_back(finding.diagnostic());
      } else {
        context.log(render(finding.diagnostic(), Severity::warning));
      }
    }
  }
  context.set_details(Value::table({{"wheels", details}}));
  if (!errors.empty()) throw Error(std::move(errors));
}

bool holds_text(const Context& context, const fs::path& finished, const std::string& text) {
  Needle needle(text);
  wheel::stream_members(finished, [&](const std::string&) -> ByteSink {
    if (needle.found()) return {};
    return [&](std::string_view bytes) {
      context.check_time();
      needle.feed(bytes);
    };
  });
  return needle.found();
}

}  // namespace

Work work_for(Context& context) {
  return {.threads = context.cpus,
          .log = [&context](std::string_view line) { context.log(fmt::format("{}\n", line)); },
          .warn = [&context](const Diagnostic& diagnostic) { context.warn(diagnostic); },
          .progress = [&context](const Progress&) { context.check_time(); }};
}

std::optional<std::int64_t> source_date(const Context& context) {
  return parse_int(build_environment(context).at("SOURCE_DATE_EPOCH"));
}

Product finish_wheels(Context& context, const Wheels& built, const fs::path& python) {
  Product product;
  Wheels wheels;
  for (const fs::path& path : built) wheels.push_back(rename(context, path));
  if (std::set(wheels.begin(), wheels.end()).size() < wheels.size()) {
    throw Error("several of the job's wheels would get one name").fix("drop wheel.name");
  }
  const bool repairs = context.settings["repair"].boolean_or(true);
  const Strings elsewhere = repairs ? repair(context, wheels, python, product) : Strings{"*"};
  if (context.settings["prune"].boolean_or(false)) prune(context, wheels);
  check(context, wheels, elsewhere);
  Strings notes;
  for (const fs::path& path : wheels) {
    product.holds_project_path |= holds_text(context, path, context.paths.project);
    notes.push_back(
        fmt::format("{} ({})", path.filename().string(), format_size(fs::file_size(path))));
    fs::rename(path, context.paths.out / path.filename());
  }
  product.note = join(notes, ", ");
  return product;
}

void prepare_finish(const Context& context, Ingredients& ingredients) {
  const Value& settings = context.settings;
  for (const std::string_view key : {"add", "provided-by", "exclude-all"}) {
    const bool is_set =
        !settings[key].is_null() && settings[key] != false && settings[key] != Value::List();
    if (!is_set || settings["repair"].boolean_or(true)) continue;
    throw Error("wheel.{} does nothing with wheel.repair = false", key)
        .fix("to graft nothing, set wheel.exclude-all = true instead");
  }
  if (settings["prune"].boolean_or(false) && archs_of(context).empty()) {
    throw Error("wheel.prune does not know what to keep").fix("set wheel.archs");
  }
  for (const std::string& item : provider_items(context)) {
    if (is_folder(item)) ingredients.globs.push_back(item + "/*.whl");
  }
}

void check_wheel_key(const std::string& path, const Value& value) {
  const wheel::Name any{.distribution = "any", .version = "1", .platforms = {"any"}};
  if (path == "wheel.archs") gpu::parse_archs(value.strings());
  if (path == "wheel.add") read_additions(value, "/");
  if (path == "wheel.plat") wheel::requested_platform(any, value.string());
  if (path == "wheel.name") wheel::edited_name(any, {.name = value.string()});
  if (path == "wheel.version") wheel::edited_name(any, {.version = value.string()});
  if (path == "wheel.local-version") wheel::edited_name(any, {.local_version = value.string()});
}

}  // namespace felloe::actions
