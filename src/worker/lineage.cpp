#include "worker/lineage.hpp"

#include <algorithm>
#include <set>

#include "base/process.hpp"
#include "base/url.hpp"
#include "worker/description.hpp"

namespace felloe::worker {

Value lineage(const fs::path& project, const pipeline::Job& job) {
  Value all = Value::table();
  std::set<std::string> seen;
  for (std::vector<pipeline::Need> left = job.needs; !left.empty();) {
    const std::string id = left.back().id;
    left.pop_back();
    if (!seen.insert(id).second) continue;
    const JobFolder folder(project, id);
    const Value facts = read_result(folder).value_or(Result()).facts;
    if (!facts.is_null()) all.set(id, facts);
    const Value described = read_description(folder)["job"];
    if (described.is_null()) continue;
    for (pipeline::Need& need : pipeline::job_from_value(described).needs) {
      left.push_back(std::move(need));
    }
  }
  return all;
}

Value checkout_facts(const fs::path& folder, const Exclusions& exclusions) {
  const auto git = [&](Strings arguments) {
    arguments.insert(arguments.begin(), {"git", "--no-optional-locks"});
    const Captured answer = capture({std::move(arguments), folder});
    return std::string(answer.status.ok() ? trim(answer.output) : "");
  };
  const std::string commit = find_program("git") ? git({"rev-parse", "--verify", "HEAD"}) : "";
  if (commit.empty()) return {};
  // A file that git does not track is source all the same, unless felloe wrote it.
  const auto is_source = [&](const std::string& name) {
    const std::string path = folder / name;
    const auto holds_it = [&](const std::string& other) {
      return !is_within(folder.native(), other) && is_within(path, other);
    };
    return std::ranges::none_of(exclusions.own, holds_it) &&
           std::ranges::none_of(exclusions.export_folders, holds_it) &&
           !(exclusions.is_exported && exclusions.is_exported(path));
  };
  const bool dirty =
      !git({"status", "--porcelain", "--untracked-files=no"}).empty() ||
      std::ranges::any_of(split(git({"ls-files", "-z", "--others", "--exclude-standard"}), '\0'),
                          is_source);
  Value facts = Value::table({{"commit", commit}, {"dirty", dirty}});
  if (const std::string version = git({"describe", "--tags"}); !version.empty()) {
    facts.set("version", version);
  }
  if (const std::string url = git({"remote", "get-url", "origin"}); !url.empty()) {
    facts.set("url", http::without_credentials(url));
  }
  return facts;
}

}  // namespace felloe::worker
