// A lease is a file that holds its holder's mark. It is revoked by renaming it, and its holder
// removes it under either name once the job's processes have ended.
#include "engine/cluster/job_lease.hpp"

#include <unistd.h>

#include <cstdio>

#include "base/hash.hpp"
#include "base/process/stop.hpp"
#include "base/text.hpp"
#include "base/ticker.hpp"
#include "worker/layout.hpp"

namespace felloe::engine {
namespace {

using namespace std::chrono_literals;

fs::path folder_of(const fs::path& project) { return worker::state_folder(project) / "tenures"; }
std::string revoked(const std::string& file) { return file.ends_with('~') ? file : file + '~'; }

/// Nothing if the file system stumbles, which has replaced nobody.
std::optional<std::string> mark_in(const fs::path& file) {
  try {
    return read_file_if_exists(file).value_or("");
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

void revoke_file(const std::string& file) { std::rename(file.c_str(), revoked(file).c_str()); }

void evict(const Strings& files, Duration patience) {
  std::ranges::for_each(files, revoke_file);
  const Deadline deadline = deadline_after(patience);
  for (const std::string& file : collect(files, revoked)) {
    while (mark_in(file) != "" && !has_passed(deadline)) {
      if (stop_signal() != 0) return;
      std::this_thread::sleep_for(50ms);
    }
    ::unlink(file.c_str());
  }
}

}  // namespace

JobLease::JobLease(const fs::path& project, std::string_view job, std::string_view token,
                   std::function<void()> on_loss, Duration patience)
    : file_(folder_of(project) / worker::job_slug(job)),
      mark_(fmt::format("{} {}", token, random_hex(16))) {
  make_folders(file_.parent_path());
  evict({file_}, patience);
  throw_if_interrupted();
  write_file_atomically(file_, mark_);
  watcher_ = start_ticker(1s, [this, on_loss = std::move(on_loss)] {
    if (is_lost()) on_loss();
  });
}

JobLease::~JobLease() {
  watcher_ = {};
  give_back();
}

void JobLease::give_back() const {
  for (const std::string& file : {file_.native(), revoked(file_)}) {
    if (mark_in(file) == mark_) ::unlink(file.c_str());
  }
}

// A successor that has ended leaves no file, which is a loss too.
bool JobLease::is_lost() const { return mark_in(file_).value_or(mark_) != mark_; }

void JobLease::revoke(const fs::path& project, std::string_view job, std::string_view token) {
  const fs::path file = folder_of(project) / worker::job_slug(job);
  if (mark_in(file).value_or("").starts_with(token)) revoke_file(file);
}

void JobLease::evict_all(const fs::path& project) {
  const fs::path folder = folder_of(project);
  evict(collect(list_folder(folder), [&](const std::string& name) { return folder / name; }),
        time_to_leave);
}

}  // namespace felloe::engine
