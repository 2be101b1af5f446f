#include "actions/finish_wheel.hpp"

#include "actions/build.hpp"
#include "base/needle.hpp"
#include "wheel/check.hpp"
#include "wheel/edit.hpp"
#include "wheel/members.hpp"
#include "wheel/repair.hpp"
#include "wheel/target.hpp"

namespace felloe::actions {
namespace {

Work work_for(Context& context) {
  return {.threads = context.cpus,
          .log = [&context](std::string_view line) { context.log(fmt::format("{}\n", line)); },
          .warn = [&context](const Diagnostic& diagnostic) { context.warn(diagnostic); },
          .progress = [&context](const Progress&) { context.check_time(); }};
}

std::optional<std::int64_t> source_date(const Context& context) {
  return parse_int(build_environment(context).at("SOURCE_DATE_EPOCH"));
}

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
  // Toolkits are often missing from ld.so.conf.
  for (const std::string_view variable : {"CUDA_HOME", "CUDA_PATH", "ROCM_PATH"}) {
    if (const auto root = get_env(variable, context.env)) {
      search.fallback.insert(search.fallback.end(), {*root + "/lib64", *root + "/lib"});
    }
  }
  if (const auto nvcc = find_program("nvcc", context.env)) {
    search.fallback.push_back(fs::canonical(*nvcc).parent_path().parent_path() / "lib64");
  }
  return search;
}

wheel::Repaired repair(Context& context, const fs::path& built) {
  const Value& settings = context.settings;
  return wheel::repair(built, {.out_folder = context.paths.build / "repaired",
                               .plat = settings["plat"].string_or("auto"),
                               .allow_pure = true,
                               .search = search_path(context),
                               .exclude = settings["exclude"].strings(),
                               .fast = settings["fast"].boolean_or(false),
                               .source_date_epoch = source_date(context),
                               .store = context.store,
                               .work = work_for(context)});
}

void check(Context& context, const fs::path& finished, const Strings& provided_elsewhere) {
  const Value& settings = context.settings;
  const wheel::CheckOptions options{.max_size = parse_size(settings["max-size"].string_or("")),
                                    .exclude = provided_elsewhere,
                                    .work = work_for(context)};
  std::vector<Diagnostic> errors;
  for (const wheel::Finding& finding : wheel::check(finished, options)) {
    if (finding.severity == Severity::error) {
      errors.push_back(finding.diagnostic());
    } else {
      context.log(render(finding.diagnostic(), Severity::warning));
    }
  }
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

void finish_wheel(Context& context, const fs::path& built, Product& product) {
  fs::path finished = rename(context, built);
  Strings provided_elsewhere{"*"};
  if (context.settings["repair"].boolean_or(true)) {
    const wheel::Repaired repaired = repair(context, finished);
    for (const wheel::Graft& graft : repaired.grafts) product.host_files.push_back(graft.path);
    finished = repaired.wheel;
    provided_elsewhere = repaired.excluded;
  }
  check(context, finished, provided_elsewhere);
  product.holds_project_path |= holds_text(context, finished, context.paths.project);
  product.note += fmt::format("{}{} ({})", product.note.empty() ? "" : ", ",
                              finished.filename().string(), format_size(fs::file_size(finished)));
  fs::rename(finished, context.paths.out / finished.filename());
}

void check_wheel_key(const std::string& path, const Value& value) {
  const wheel::Name any{.distribution = "any", .version = "1", .platforms = {"any"}};
  if (path == "wheel.plat") wheel::requested_platform(any, value.string());
  if (path == "wheel.name") wheel::edited_name(any, {.name = value.string()});
  if (path == "wheel.version") wheel::edited_name(any, {.version = value.string()});
  if (path == "wheel.local-version") wheel::edited_name(any, {.local_version = value.string()});
}

}  // namespace felloe::actions
