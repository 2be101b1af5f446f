#include "base/json.hpp"
#include "base/terminal.hpp"
#include "cli/commands.hpp"
#include "store/size_limit.hpp"
#include "store/upkeep.hpp"
#include "worker/cache_upkeep.hpp"

namespace felloe::cli {
namespace {

Value to_value(const store::Usage& usage) {
  return Value::table({{"entries", usage.entries},
                       {"blobs", usage.blobs},
                       {"sources", usage.sources},
                       {"toolkits", usage.toolkits},
                       {"compiler_results", usage.compiler_results},
                       {"tool_caches", usage.tool_caches},
                       {"bytes", usage.bytes}});
}

std::string to_text(const store::Usage& usage) {
  std::string folders;
  const auto add = [&](std::size_t count, std::string_view singular, std::string_view plural) {
    if (count > 0) folders += ", " + counted(count, singular, plural);
  };
  add(usage.sources, "mirror or unfinished download", "mirrors or unfinished downloads");
  add(usage.toolkits, "toolkit", "toolkits");
  add(usage.compiler_results, "compiled file", "compiled files");
  add(usage.tool_caches, "cache of another tool", "caches of other tools");
  return fmt::format("{} and {}{}, {}", counted(usage.entries, "entry", "entries"),
                     counted(usage.blobs, "blob"), folders, format_size(usage.bytes));
}

std::uint64_t limit_of(const store::Store& store) {
  return store::chosen_limit(store).value_or(store::usual_limit);
}

/// Prints `text`, or the cache's usage with `more` as JSON.
void answer(const Arguments& arguments, const store::Store& store, const std::string& text,
            const Value& more) {
  const store::Usage usage = store::measure(store);
  Value document = to_value(usage);
  document.set("folder", store.folder());
  document.set("ok", true);
  for (const auto& [name, value] : more.members()) document.set(name, value);
  print(arguments.has("--json")
            ? to_pretty_json(document)
            : fmt::format("{}{} holds {}\n", text, store.folder().string(), to_text(usage)));
}

int stats(const Arguments& arguments) {
  answer(arguments, store::Store(store::default_folder()), "", {});
  return 0;
}

int limit(const Arguments& arguments) {
  const store::Store store(store::default_folder());
  if (const auto text = arguments.get("size")) store::choose_limit(store, *text);
  const std::uint64_t bytes = limit_of(store);
  const bool has_one = bytes != store::no_limit;
  answer(arguments, store,
         has_one ? fmt::format("the limit is {}\n", format_size(bytes)) : "there is no limit\n",
         Value::table({{"limit", has_one ? Value(bytes) : Value()}}));
  return 0;
}

int verify(const Arguments& arguments) {
  const store::Store store(store::default_folder());
  const Strings damage = store::verify(store);
  std::string text = damage.empty() ? "nothing is damaged\n" : "";
  for (const std::string& line : damage) text += line + ", and was removed\n";
  answer(arguments, store, text, Value::table({{"ok", damage.empty()}, {"damaged", damage}}));
  return damage.empty() ? 0 : 1;
}

template <typename Amount>
Amount amount(const Arguments& arguments, std::string_view option,
              std::optional<Amount> (*parse)(std::string_view), std::string_view example,
              Amount fallback) {
  const auto text = arguments.get(option);
  if (!text) return fallback;
  if (const auto parsed = parse(*text)) return *parsed;
  throw Error("{} takes a value such as {}, not '{}'", option, example, *text).usage();
}

int gc(const Arguments& arguments) {
  const store::GcPolicy usual;
  const store::Store store(store::default_folder());
  const store::GcPolicy policy{
      .max_bytes = amount(arguments, "--max-size", parse_size, "20GiB", limit_of(store)),
      .max_age = amount(arguments, "--max-age", parse_duration, "14d", usual.max_age),
      .grace = amount(arguments, "--grace", parse_duration, "10m", usual.grace)};
  if (const auto warning = worker::prune_uv_cache(store)) warn(*warning);
  const auto [removed, spared, fault] = store::collect_garbage(store, policy);
  if (fault) throw Error(*fault);
  std::string text = fmt::format("removed {}\n", to_text(removed));
  if (spared.blobs > 0) {
    text +=
        fmt::format("spared {} ({}) that a run may be about to use; --grace 0 removes them too\n",
                    counted(spared.blobs, "recent blob"), format_size(spared.bytes));
  }
  answer(arguments, store, text,
         Value::table({{"removed", to_value(removed)}, {"spared", to_value(spared)}}));
  return 0;
}

}  // namespace

Command cache_command() {
  return {
      .name = "cache",
      .help = "Look after the cache",
      .subcommands = {
          {"stats", "Show where the cache is and what it holds", {json_option}, stats},
          {"limit",
           "Show or set the size that the cache keeps to",
           {{.names = "size", .value = "SIZE", .help = "Such as 20GiB, or none; 50GiB at first"},
            json_option},
           limit},
          {"verify", "Read everything, and remove what is damaged", {json_option}, verify},
          {"gc",
           "Remove what was used least recently",
           {{"--max-size", "SIZE", "How much to keep; the cache's limit by default"},
            {"--max-age", "DURATION", "Remove entries unused for longer; 30d by default"},
            {"--grace", "DURATION", "Spare blobs younger than this; 1h by default"},
            json_option},
           gc},
      }};
}

}  // namespace felloe::cli
