#include "index/index.hpp"

#include <limits>

#include "base/json.hpp"
#include "cli/commands.hpp"
#include "cli/commands/wheel_common.hpp"
#include "index/verify.hpp"
#include "report/table.hpp"
#include "wheel/name.hpp"

namespace felloe::cli {
namespace {

using index::Index;
using index::Listing;

Index open_index(const Arguments& arguments, Console& console) {
  return {index::open_storage(*arguments.get("index"), fs::current_path(), inherited_environment()),
          console.work(arguments)};
}

std::string channel_of(const Arguments& arguments) {
  return arguments.get("--channel").value_or(std::string(index::usual_channel));
}

Value described(const Listing& listing, const std::string& url) {
  Value value = to_value(listing);
  value.set("url", url + http::percent_encode(listing.path, "/"));
  value.set("index_url", url + listing.address.folder());
  return value;
}

std::string placed(const Listing& listing) {
  return fmt::format("{}/{}: {}", listing.address.channel, listing.address.backend, listing.file);
}

/// What a command says of a wheel that it has changed, and of one that it has found so.
struct Verbs {
  std::string_view changed;
  std::string_view unchanged;
  bool prints_pip_lines = true;
};

int announce(const Arguments& arguments, Console& console, const Index& index,
             const index::Outcomes& outcomes, Verbs verbs) {
  const std::string url = index.url();
  Value wheels = Value::List();
  for (const auto& [listing, is_changed] : outcomes) {
    console.log(fmt::format("{} {}{}", is_changed ? verbs.changed : verbs.unchanged,
                            placed(listing),
                            verbs.prints_pip_lines && listing.yanked ? " (yanked)" : ""));
    Value wheel = described(listing, url);
    wheel.set("changed", is_changed);
    wheels.push(std::move(wheel));
  }
  Value document = Value::table({{"ok", true}, {"wheels", wheels}});
  std::string text;
  if (verbs.prints_pip_lines) {
    const Strings lines = index::pip_lines(outcomes, url);
    document.set("install", lines);
    text = join(lines, "\n") + "\n";
  }
  console.result(arguments.has("--json") ? to_pretty_json(document) : text);
  return 0;
}

int add(const Arguments& arguments) {
  Console console;
  const Index index = open_index(arguments, console);
  const index::AddOptions options{channel_of(arguments), arguments.all("--backend"),
                                  arguments.get("--url").value_or("")};
  options.check();
  const auto wheels = index::read_candidates(given_wheels(arguments), console.work(arguments));
  return announce(arguments, console, index, index.add(wheels, options),
                  {"added to", "already in"});
}

int promote(const Arguments& arguments) {
  Console console;
  const Index index = open_index(arguments, console);
  const auto outcomes = index.promote(index::Pin::parse(*arguments.get("release")),
                                      *arguments.get("--from"), *arguments.get("--to"));
  return announce(arguments, console, index, outcomes, {"added to", "already in"});
}

int yank(const Arguments& arguments) {
  const bool undoes = arguments.has("--undo");
  if (undoes && arguments.has("--reason")) throw Error("--undo takes no --reason").usage();
  Console console;
  const Index index = open_index(arguments, console);
  const auto outcomes =
      index.yank(index::Pin::parse(*arguments.get("release")), channel_of(arguments),
                 undoes ? std::nullopt : std::optional(arguments.get("--reason").value_or("")));
  return announce(arguments, console, index, outcomes,
                  undoes ? Verbs{"restored in", "not yanked in", false}
                         : Verbs{"yanked in", "already yanked in", false});
}

int prune(const Arguments& arguments) {
  const int keep = *arguments.number("--keep", 1, std::numeric_limits<int>::max());
  const bool is_dry_run = arguments.has("--dry-run");
  Console console;
  const auto [dropped, removed] =
      open_index(arguments, console).prune(channel_of(arguments), keep, is_dry_run);
  std::string text;
  for (const Listing& listing : dropped) {
    text += fmt::format("{} from {}{}\n", is_dry_run ? "would drop" : "dropped", placed(listing),
                        contains(removed, listing.path) ? "" : " (still listed elsewhere)");
  }
  text += fmt::format("{} {}\n", is_dry_run ? "would remove" : "removed",
                      counted(removed.size(), "wheel"));
  const Value document = Value::table({{"ok", true},
                                       {"dry_run", is_dry_run},
                                       {"dropped", collect<Value::List>(dropped, index::to_value)},
                                       {"removed", removed}});
  print(arguments.has("--json") ? to_pretty_json(document) : printable(text));
  return 0;
}

index::Listings chosen_listings(const Arguments& arguments, const Index& index) {
  const auto channel = arguments.get("--channel");
  const auto backend = arguments.get("--backend");
  if (channel) index.require_channel(*channel);
  const auto name = arguments.get("project");
  if (name && !wheel::is_project_name(*name)) {
    throw Error("'{}' is not the name of a project", *name).usage();
  }
  index::Listings chosen;
  for (const index::Project& project :
       name ? std::vector{index.project(index::project_key(*name))} : index.projects()) {
    if (project.settled < project.revision) warn(index::unsettled(project));
    for (const index::Address& address : project.pages | std::views::keys) {
      if ((!channel || channel == address.channel) && (!backend || backend == address.backend)) {
        append(chosen, project.at(address));
      }
    }
  }
  return chosen;
}

int list(const Arguments& arguments) {
  Console console;
  const Index index = open_index(arguments, console);
  const std::string url = index.url();
  const index::Listings listings = chosen_listings(arguments, index);
  if (arguments.has("--json")) {
    report_wheels(arguments, collect<Value::List>(listings, [&](const Listing& listing) {
                    return described(listing, url);
                  }));
    return 0;
  }
  const auto rows = collect<std::vector<report::Row>>(listings, [](const Listing& one) {
    const std::string yanked = one.yanked && one.yanked->empty() ? "yes" : one.yanked.value_or("");
    return report::Row{one.address.channel,   one.address.backend, one.file,
                       format_size(one.size), join(one.gpus, " "), {yanked, Colour::red}};
  });
  print(report::render_table({"CHANNEL", "BACKEND", "WHEEL", "SIZE", "GPUS", "YANKED"}, rows,
                             stdout_terminal().colour));
  return 0;
}

int verify(const Arguments& arguments) {
  Console console;
  const auto [faults, warnings, pages, files] = index::verify(open_index(arguments, console));
  for (const Diagnostic& warning : warnings) warn(warning);
  for (const Diagnostic& fault : faults) {
    say(render(fault, Severity::error, stderr_terminal().colour));
  }
  const auto told = [](const Diagnostic& one) {
    return Value::table({{"message", one.message}, {"fix", one.fix}});
  };
  print(arguments.has("--json")
            ? to_pretty_json(Value::table({{"ok", faults.empty()},
                                           {"pages", pages},
                                           {"files", files},
                                           {"errors", collect<Value::List>(faults, told)},
                                           {"warnings", collect<Value::List>(warnings, told)}}))
            : fmt::format("{} and {}: {}, {}\n", counted(pages, "page"), counted(files, "file"),
                          counted(faults.size(), "error"), counted(warnings.size(), "warning")));
  return faults.empty() ? 0 : 1;
}

Option required(std::string names, std::string value, std::string help) {
  return {.names = std::move(names),
          .value = std::move(value),
          .help = std::move(help),
          .required = true};
}

}  // namespace

Command index_command() {
  const Option where = required("index", "INDEX", "A folder, or s3://BUCKET/PREFIX");
  const Option release =
      required("release", "NAME==VERSION", "Without a local version, that of every backend");
  const Option channel{"--channel", "NAME", "The channel (default: stable)"};
  return {.name = "index",
          .help = "Publish wheels in a package index for pip and uv",
          .subcommands = {
              {"add",
               "Publish wheels, and print the lines that install them",
               {where,
                wheels_argument,
                channel,
                {.names = "--backend",
                 .value = "NAME",
                 .help = "A backend to list them for (default: from each wheel's local version)",
                 .repeats = true},
                {"--url", "URL", "Where users find the index; it is remembered"},
                json_option},
               add},
              {"promote",
               "Publish a release in another channel, without uploading it again",
               {where, release, required("--from", "NAME", "The channel that has it"),
                required("--to", "NAME", "The channel that gets it"), json_option},
               promote},
              {"yank",
               "Keep installers from choosing a release, unless it is pinned",
               {where,
                release,
                channel,
                {"--reason", "TEXT", "What installers tell those who pin it"},
                {.names = "--undo", .help = "Offer the release again"},
                json_option},
               yank},
              {"prune",
               "Drop a channel's older versions",
               {where,
                required("--channel", "NAME", "The channel"),
                required("--keep", "N", "How many versions each project keeps for each backend"),
                {.names = "-n,--dry-run", .help = "Only say what would be dropped"},
                json_option},
               prune},
              {"list",
               "List the wheels",
               {where,
                {"project", "NAME", "Only this project's"},
                {"--channel", "NAME", "Only those in this channel"},
                {"--backend", "NAME", "Only those for this backend"},
                json_option},
               list},
              {"verify", "Check every link and hash", {where, json_option}, verify},
          }};
}

}  // namespace felloe::cli
