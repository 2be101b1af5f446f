#include "store/size_limit.hpp"

#include "base/process/lease.hpp"
#include "store/upkeep.hpp"

namespace felloe::store {
namespace {

fs::path limit_file(const Store& store) { return store.root() / "limit"; }
fs::path notes_folder(const Store& store) { return store.root() / "size"; }

void write_note(const Store& store, std::string_view kind, std::uint64_t bytes) {
  make_folders(notes_folder(store));
  write_file(notes_folder(store) / fmt::format("{}-{}-{}", kind, bytes, random_hex(16)), "");
}

void remove_notes(const Store& store, const Strings& notes) {
  for (const std::string& name : notes) remove_tree(notes_folder(store) / name);
}

bool needs_measuring(const Store& store, const Strings& notes, std::uint64_t limit,
                     bool tools_ran) {
  constexpr std::size_t most_notes = 500;
  std::uint64_t measured = 0;
  std::uint64_t added = 0;
  std::int64_t measured_ns = 0;
  for (const std::string& name : notes) {
    const Strings parts = split(name, '-');
    const std::uint64_t bytes = parts.size() == 3 ? parse_int(parts[1]).value_or(0) : 0;
    if (!name.starts_with("measured-")) {
      added += bytes;
      continue;
    }
    measured = bytes;
    measured_ns = file_status(notes_folder(store) / name).value_or(FileStatus()).modified_ns;
  }
  // Killed processes leave no note, and mirrors grow without one.
  const std::chrono::nanoseconds age(now_ns() - measured_ns);
  if (age > std::chrono::hours(tools_ran ? 1 : 7 * 24) || notes.size() > most_notes) return true;
  if (measured <= limit) return measured + added > limit;
  // It could not be made to fit last time, so it is not tried again in every run.
  return added > limit / 10 || age > GcPolicy().grace;
}

}  // namespace

std::optional<std::uint64_t> parse_limit(std::string_view text) {
  return text == "none" ? no_limit : parse_size(text);
}

std::optional<std::uint64_t> chosen_limit(const Store& store) {
  const auto text = read_text_if_exists(limit_file(store));
  if (!text) return std::nullopt;
  if (const auto limit = parse_limit(trim(*text))) return limit;
  throw Error("{} does not hold a size", limit_file(store).string())
      .fix("set it again with `felloe cache limit SIZE`");
}

void choose_limit(const Store& store, std::string_view text) {
  if (!parse_limit(text)) {
    throw Error("the limit is a size such as 20GiB, or none, not '{}'", text).usage();
  }
  make_folders(store.root());
  write_file_atomically(limit_file(store), fmt::format("{}\n", text));
  remove_notes(store, list_folder(notes_folder(store)));
}

void note_growth(const Store& store, std::uint64_t bytes) { write_note(store, "added", bytes); }

bool keep_to_size(const Store& store, std::uint64_t limit, bool tools_ran) {
  if ((store.bytes_added() == 0 && !tools_ran) || limit == no_limit) return false;
  if (store.bytes_added() > 0) note_growth(store, store.bytes_added());
  // Those that arrive from now on stay, and at worst count twice.
  const Strings notes = list_folder(notes_folder(store));
  if (!needs_measuring(store, notes, limit, tools_ran)) return false;
  const auto lease = Lease::take(store.root() / "size-lease");
  if (!lease) return false;

  std::uint64_t bytes = measure(store).bytes;
  if (bytes > limit) {
    // The room that this leaves spares the next runs the work.
    const Collected collected = collect_garbage(store, {.max_bytes = limit - limit / 10,
                                                        .max_age = Duration::max(),
                                                        .in_use_since_ns = store.opened_ns()});
    bytes -= std::min(bytes, collected.removed.bytes);
  }
  write_note(store, "measured", bytes);
  remove_notes(store, notes);
  return true;
}

}  // namespace felloe::store
