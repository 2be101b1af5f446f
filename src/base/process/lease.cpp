#include "base/process/lease.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/system.hpp"
#include "base/ticker.hpp"

namespace felloe {
namespace {

using namespace std::chrono_literals;

constexpr auto heartbeat_interval = 5s;
constexpr std::chrono::nanoseconds longest_silence = 60s;

std::int64_t highest_generation(const fs::path& folder) {
  std::int64_t highest = 0;
  for (const std::string& name : list_folder(folder)) {
    highest = std::max(highest, parse_int(name).value_or(0));
  }
  return highest;
}

std::string describe_self(const fs::path& generation) {
  return to_json(
      Value::table({{"format", 1},
                    {"path", fs::absolute(generation)},
                    {"host", host_name()},
                    {"pid_space", pid_space()},
                    {"pid", ::getpid()},
                    {"started", identify_process(::getpid()).value_or(ProcessId()).started}}));
}

/// The same record stands where it was written, and that is somewhere else.
bool was_copied(const fs::path& generation) {
  try {
    const std::string record = read_file(generation / "holder");
    const fs::path original = parse_json(record)["path"].string();
    return read_file(original / "holder") == record && !fs::equivalent(original, generation);
  } catch (const std::exception&) {
    return false;  // Its holder may know the folder by a path that leads nowhere here.
  }
}

/// Of a holder that has not given the lease back.
struct Claim {
  LeaseHolder holder;
  bool is_local = false;
  bool is_alive = false;
};

Claim claim_on(const fs::path& generation) {
  const auto file = File::open_if_exists(generation / "holder");
  if (!file || was_copied(generation)) return {};
  try {
    const Value record = parse_json(file->read_all());
    const ProcessId process{static_cast<pid_t>(record["pid"].integer()),
                            record["started"].integer()};
    const bool is_local = record["pid_space"] == pid_space();
    return {{record["host"].string(), process},
            is_local,
            is_local ? identify_process(process.pid) == process
                     : now_ns() - file->status().modified_ns < longest_silence.count()};
  } catch (const Error&) {
    return {};  // Only a crash of the machine leaves half a record.
  }
}

}  // namespace

std::optional<Lease> Lease::take(const fs::path& folder) {
  make_folders(folder);
  const std::int64_t last = highest_generation(folder);
  const Claim before = claim_on(folder / std::to_string(last));
  if (before.is_alive) return std::nullopt;

  const TempFolder draft(folder);
  make_folders(draft.path() / "claim");
  const fs::path generation = folder / std::to_string(last + 1);
  write_file(draft.path() / "claim/holder", describe_self(generation));
  std::error_code taken;
  fs::rename(draft.path() / "claim", generation, taken);
  if (taken && highest_generation(folder) == last) {
    throw os_error(taken.value(), "write " + generation.string());
  }
  if (taken || highest_generation(folder) != last + 1) return std::nullopt;

  for (const std::string& name : list_folder(folder)) {
    if (parse_int(name).value_or(last + 1) <= last) fs::remove_all(folder / name, taken);
  }
  return Lease(generation, before.is_local ? std::optional(before.holder.process) : std::nullopt);
}

std::optional<LeaseHolder> Lease::holder(const fs::path& folder) {
  const Claim claim = claim_on(folder / std::to_string(highest_generation(folder)));
  return claim.is_alive ? std::optional(claim.holder) : std::nullopt;
}

bool Lease::is_a_copy(const fs::path& folder) {
  return was_copied(folder / std::to_string(highest_generation(folder)));
}

Lease::Lease(fs::path generation, std::optional<ProcessId> dead_holder)
    : generation_(std::move(generation)),
      dead_holder_(dead_holder),
      heartbeat_(
          start_ticker(heartbeat_interval, [record = generation_ / "holder"] { touch(record); })) {}

Lease::~Lease() {
  if (!heartbeat_.joinable()) return;
  // Renamed, not removed: a contender's rename would succeed onto an empty folder.
  std::error_code ignored;
  fs::rename(generation_ / "holder", generation_ / "released", ignored);
}

std::string pid_space() {
  std::error_code unknown;
  return fmt::format("{} {}",
                     trim(read_file_if_exists("/proc/sys/kernel/random/boot_id").value_or("")),
                     fs::read_symlink("/proc/self/ns/pid", unknown).string());
}

}  // namespace felloe
