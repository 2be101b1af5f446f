#include "worker/lineage.hpp"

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
    for (pipeline::Need& need : pipeline::job_from_value(described).needs)
      left.push_back(std::move(need));
  }
  return all;
}

Value checkout_facts(const fs::path& folder) {
  const auto git = [&](Strings arguments) {
    arguments.insert(arguments.begin(), {"git", "--no-optional-locks"});
    const Captured answer = capture({std::move(arguments), folder});
    return std::string(answer.status.ok() ? trim(answer.output) : "");
  };
  const std::string commit = find_program("git") ? git({"rev-parse", "--verify", "HEAD"}) : "";
  if (commit.empty()) return {};
  Value facts =
      Value::table({{"commit", commit},
                    {"dirty", !git({"status", "--porcelain", "--untracked-files=no"}).empty()}});
  if (const std::string version = git({"describe", "--tags"}); !version.empty())
    facts.set("version", version);
  if (const std::string url = git({"remote", "get-url", "origin"}); !url.empty())
    facts.set("url", http::without_credentials(url));
  return facts;
}

}  // namespace felloe::worker
