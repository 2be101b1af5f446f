// `felloe wheel`. The options and variables of show, repair and lddtree are auditwheel's.
#include <algorithm>

#include "base/env.hpp"
#include "base/json.hpp"
#include "base/progress_bar.hpp"
#include "base/version.hpp"
#include "cli/commands.hpp"
#include "store/store.hpp"
#include "wheel/check.hpp"
#include "wheel/edit.hpp"
#include "wheel/repair.hpp"
#include "wheel/show.hpp"

namespace felloe::cli {
namespace {

constexpr int max_threads = 1024;

const Option verbose_option{.names = "-v,--verbose", .help = "Say more"};
const Option jobs_option{"-j,--jobs", "N", "Threads to use (default: one per processor)"};
const Option wheel_dir_option{"-w,--wheel-dir", "DIR", "Where to write (default: wheelhouse)"};
const Option ldpaths_option{"--ldpaths", "DIR:DIR",
                            "Search these folders instead of LD_LIBRARY_PATH and the system's"};
const Option exclude_option{
    .names = "--exclude",
    .value = "GLOB",
    .help = "A soname (for repair, also a path) that something else provides",
    .repeats = true};
const Option isa_option{.names = "--disable-isa-ext-check",
                        .help = "Accept binaries that need x86-64-v2 or later"};
const Option pure_option{.names = "--allow-pure-python-wheel",
                         .help = "Accept a wheel that is tagged `any` and has no binaries"};
const Option wheel_argument{
    .names = "wheel", .value = "WHEEL", .help = "The wheel", .required = true};
const Option wheels_argument{
    .names = "wheel", .value = "WHEEL", .help = "The wheels", .repeats = true, .required = true};

/// Shows the library's messages and progress on stderr.
class Console {
 public:
  Work work(const Arguments& arguments) {
    return {.threads = arguments.number("--jobs", 1, max_threads).value_or(usable_cpus()),
            .log = [this](std::string_view line) { log(line); },
            .warn =
                [this](const Diagnostic& warning) {
                  bar_.clear();
                  warn(warning);
                },
            .progress = [this](const Progress& progress) { bar_.show(progress); }};
  }

  void log(std::string_view line) {
    bar_.clear();
    say(printable(line) + "\n");
  }

  void result(std::string_view text) {
    bar_.clear();
    print(text);
  }

 private:
  ProgressBar bar_;
};

const Strings& existing_files(const Arguments& arguments, std::string_view name) {
  for (const std::string& path : arguments.all(name)) {
    if (!is_file(path)) throw Error("cannot access {}: there is no such file", path).usage();
  }
  return arguments.all(name);
}

/// An option, or else the variable that stands in for it.
std::optional<std::string> setting(const Arguments& arguments, std::string_view option,
                                   std::string_view variable) {
  return arguments.has(option) ? arguments.get(option) : get_env(variable);
}

wheel::SearchPath search_path(const Arguments& arguments) {
  const auto folders = [](const std::string& list) {
    const Strings entries = elf::split_search_path(list);
    return wheel::Folders(entries.begin(), entries.end());
  };
  const auto ldpaths = arguments.get("--ldpaths");
  Strings lists;
  if (const auto own = get_env("AUDITWHEEL_LD_LIBRARY_PATH")) lists.push_back(*own);
  if (const auto usual = get_env("LD_LIBRARY_PATH"); usual && !ldpaths) lists.push_back(*usual);
  return {.library_path = folders(join(lists, ":")),
          .system = ldpaths ? std::optional(folders(*ldpaths)) : std::nullopt};
}

std::optional<std::int64_t> source_date_epoch() {
  const auto text = get_env("SOURCE_DATE_EPOCH");
  if (!text) return std::nullopt;
  if (const auto seconds = parse_int(*text)) return seconds;
  throw Error("SOURCE_DATE_EPOCH is '{}', not a number of seconds", *text).usage();
}

std::optional<int> compression_level(const Arguments& arguments) {
  const auto text =
      setting(arguments, "--zip-compression-level", "AUDITWHEEL_ZIP_COMPRESSION_LEVEL");
  if (!text) return std::nullopt;
  if (text->size() == 1 && parse_int(*text)) return *parse_int(*text);
  throw Error("the zip compression level is a number from 0 to 9, not '{}'", *text).usage();
}

bool may_patch(const Arguments& arguments) {
  const Strings known{"patchelf", "lief-patchelf", "none"};
  const std::string name = setting(arguments, "--patcher", "AUDITWHEEL_PATCHER").value_or(known[0]);
  if (std::ranges::count(known, name) > 0) return name != "none";
  throw Error("unknown patcher '{}'", name).fix("choose one of " + join(known, ", ")).usage();
}

fs::path strip_program(const Arguments& arguments) {
  if (!arguments.has("--strip")) return {};
  if (const auto program = find_program("strip")) return fs::absolute(*program);
  throw Error("--strip needs the program `strip`").fix("install binutils");
}

int show(const Arguments& arguments) {
  Console console;
  const fs::path path = existing_files(arguments, "wheel").back();
  const wheel::ShowOptions options{.search = search_path(arguments),
                                   .check_isa = !arguments.has(isa_option.names),
                                   .allow_pure = arguments.has(pure_option.names),
                                   .work = console.work(arguments)};
  try {
    const Value report = wheel::show(path, options);
    console.result(arguments.has("--json") ? to_pretty_json(report)
                                           : wheel::describe(report, arguments.has("--verbose")));
    return 0;
  } catch (const Error& error) {
    // The general error document lacks the name of the wheel, which auditwheel's has.
    if (!arguments.has("--json")) throw;
    console.result(to_pretty_json(Value::table(
        {{"version", wheel::show_format}, {"wheel", path.filename()}, {"error", error.what()}})));
    say(render(error, stderr_terminal().colour));
    return error.exit_status();
  }
}

Value repair_report(const wheel::Repaired& repaired) {
  Value::List grafts;
  for (const auto& [soname, path, real_path, sha256, member] : repaired.grafts) {
    grafts.push_back(Value::table(
        {{"soname", soname}, {"path", real_path}, {"sha256", sha256}, {"member", member}}));
  }
  return Value::table({{"path", fs::absolute(repaired.wheel)},
                       {"pure", repaired.pure},
                       {"grafts", grafts},
                       {"excluded", repaired.excluded}});
}

int repair(const Arguments& arguments) {
  Console console;
  std::optional<store::Store> store;
  if (!arguments.has("--no-cache")) store.emplace(store::default_folder());
  wheel::RepairOptions options{
      .out_folder = arguments.get("--wheel-dir").value_or("wheelhouse"),
      .spared = {arguments.all("wheel").begin(), arguments.all("wheel").end()},
      .plat = setting(arguments, "--plat", "AUDITWHEEL_PLAT").value_or("auto"),
      .only_plat = arguments.has("--only-plat"),
      .update_tags = !arguments.has("--no-update-tags"),
      .check_isa = !arguments.has(isa_option.names),
      .allow_pure = arguments.has(pure_option.names),
      .search = search_path(arguments),
      .exclude = arguments.list("--exclude"),
      .lib_suffix = arguments.get("--lib-sdir").value_or(".libs"),
      .may_patch = may_patch(arguments),
      .strip = strip_program(arguments),
      .fast = arguments.has("--fast"),
      .level = compression_level(arguments),
      .source_date_epoch = source_date_epoch(),
      .store = store ? &*store : nullptr,
      .verbose = arguments.has("--verbose"),
      .work = console.work(arguments)};
  Value wheels;
  for (const std::string& path : existing_files(arguments, "wheel")) {
    console.log("repairing " + path);
    const wheel::Repaired repaired = wheel::repair(path, options);
    console.log("wrote " + repaired.wheel.string());
    options.spared.push_back(repaired.wheel);
    wheels.push(repair_report(repaired));
  }
  if (arguments.has("--json")) {
    print(to_pretty_json(Value::table({{"ok", true}, {"wheels", wheels}})));
  }
  return 0;
}

int lddtree(const Arguments& arguments) {
  print(to_pretty_json(
      wheel::lddtree(existing_files(arguments, "file").back(), search_path(arguments))));
  return 0;
}

std::optional<std::uint64_t> max_size(const Arguments& arguments) {
  const auto text = arguments.get("--max-size");
  if (!text) return std::nullopt;
  if (const auto size = parse_size(*text)) return size;
  throw Error("--max-size takes a size such as 100MB or 2GiB, not '{}'", *text).usage();
}

Value finding_value(const wheel::Finding& finding, const fs::path& wheel) {
  return Value::table({{"rule", finding.rule},
                       {"severity", finding.severity == Severity::error ? "error" : "warning"},
                       {"wheel", wheel.filename()},
                       {"path", finding.path},
                       {"message", finding.message},
                       {"fix", finding.fix}});
}

std::string check_text(const wheel::Findings& findings, const fs::path& wheel) {
  std::string text;
  for (const wheel::Finding& finding : findings) {
    text += render(finding.diagnostic(), finding.severity, stdout_terminal().colour);
  }
  const auto errors = std::ranges::count(findings, Severity::error, &wheel::Finding::severity);
  return fmt::format("{}{}: {}, {}\n", text, printable(wheel.filename().native()),
                     counted(errors, "error"), counted(findings.size() - errors, "warning"));
}

int check(const Arguments& arguments) {
  Console console;
  const wheel::CheckOptions options{.max_size = max_size(arguments),
                                    .exclude = arguments.list("--exclude"),
                                    .work = console.work(arguments)};
  bool ok = true;
  Value::List all;
  for (const std::string& path : existing_files(arguments, "wheel")) {
    const wheel::Findings findings = wheel::check(path, options);
    ok = ok && !wheel::has_errors(findings);
    for (const wheel::Finding& finding : findings) all.push_back(finding_value(finding, path));
    if (!arguments.has("--json")) console.result(check_text(findings, path));
  }
  if (arguments.has("--json")) {
    console.result(to_pretty_json(Value::table({{"ok", ok}, {"findings", all}})));
  }
  return ok ? 0 : 1;
}

int edit(const Arguments& arguments) {
  Console console;
  wheel::EditOptions options{
      .out_folder = arguments.get("--wheel-dir").value_or("wheelhouse"),
      .spared = {arguments.all("wheel").begin(), arguments.all("wheel").end()},
      .name = arguments.get("--name"),
      .version = arguments.get("--version"),
      .local_version = arguments.get("--local-version"),
      .platform_tags = arguments.list("--platform-tag"),
      .source_date_epoch = source_date_epoch(),
      .work = console.work(arguments)};
  if (!options.name && !options.version && !options.local_version &&
      options.platform_tags.empty()) {
    throw Error("there is nothing to change")
        .fix("pass --name, --version, --local-version or --platform-tag")
        .usage();
  }
  Value wheels;
  for (const std::string& path : existing_files(arguments, "wheel")) {
    const fs::path edited = wheel::edit(path, options);
    options.spared.push_back(edited);
    wheels.push(Value::table({{"path", fs::absolute(edited)}}));
    if (!arguments.has("--json")) console.result(edited.string() + "\n");
  }
  if (arguments.has("--json")) {
    console.result(to_pretty_json(Value::table({{"ok", true}, {"wheels", wheels}})));
  }
  return 0;
}

int version_or_usage(const Arguments& arguments) {
  if (!arguments.has("--version")) {
    throw Error("a command is missing").fix("see `felloe wheel --help`").usage();
  }
  print(fmt::format("felloe {}\n", version()));
  return 0;
}

Command repair_command() {
  return {
      .name = "repair",
      .help = "Graft the libraries that a wheel needs, and give it the tag that it has earned",
      .options =
          {wheels_argument,
           wheel_dir_option,
           {"--plat", "TAG", "The tag to meet, such as manylinux_2_28_x86_64 (default: auto)"},
           {"--only-plat", "", "Do not add a better tag that the wheel qualifies for"},
           {"--no-update-tags", "", "Keep the tags as they are"},
           exclude_option,
           ldpaths_option,
           {"-L,--lib-sdir", "SUFFIX", "Ends the name of the folder for grafts (default: .libs)"},
           {"--strip", "", "Strip the binaries"},
           {"--patcher", "NAME", "`none` refuses to change binaries; the others all mean felloe"},
           {"-z,--zip-compression-level", "0-9", "Compress every member anew at this level"},
           {"--fast", "", "Trade a few percent of size for speed"},
           {"--no-cache", "", "Neither use nor keep compressed grafts"},
           isa_option,
           pure_option,
           jobs_option,
           verbose_option,
           json_option},
      .run = repair};
}

}  // namespace

Command wheel_command() {
  return {
      .name = "wheel",
      .help = "Audit, repair, check and edit wheels",
      .options = {verbose_option, {"-V,--version", "", "Print the version"}},
      .run = version_or_usage,
      .subcommands = {
          {.name = "show",
           .help = "The platform tag that a wheel has earned, and why",
           .options = {wheel_argument, ldpaths_option, isa_option, pure_option, jobs_option,
                       verbose_option, json_option},
           .run = show},
          repair_command(),
          {.name = "lddtree",
           .help = "The libraries that an ELF file would load, as JSON",
           .options = {{.names = "file", .value = "FILE", .help = "The binary", .required = true},
                       ldpaths_option,
                       json_option},
           .run = lddtree},
          {.name = "check",
           .help = "Find every fault that would hurt after upload",
           .options = {wheels_argument,
                       {"--max-size", "SIZE", "The largest acceptable wheel, such as 100MB"},
                       exclude_option,
                       jobs_option,
                       json_option},
           .run = check,
           .json_on_error = Value::table({{"findings", Value::List{}}})},
          {.name = "edit",
           .help = "Change a wheel's name, version or platform tag",
           .options = {wheels_argument,
                       {"--name", "NAME", "The new project name"},
                       {"--version", "VERSION", "The new version"},
                       {"--local-version", "LABEL", "What follows the '+'; '' removes it"},
                       {"--platform-tag", "TAGS", "Replaces the platform tags"},
                       wheel_dir_option,
                       jobs_option,
                       json_option},
           .run = edit}}};
}

}  // namespace felloe::cli
