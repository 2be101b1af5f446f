#include "index/verify.hpp"

#include "base/threads.hpp"
#include "index/pages.hpp"

namespace felloe::index {
namespace {

constexpr const char* write_again =
    "add one of the project's wheels again, which writes its pages anew";

void merge(Verdict& all, const Verdict& part) {
  append(all.faults, part.faults);
  append(all.warnings, part.warnings);
  all.pages += part.pages;
  all.files += part.files;
}

class ProjectJudge {
 public:
  ProjectJudge(const Storage& storage, const Project& project)
      : storage_(storage), project_(project) {}

  Verdict verdict() && {
    if (project_.settled < project_.revision) verdict_.warnings.push_back(unsettled(project_));
    for (const Listing& listing : project_.listings) {
      expect(listing.path, listing.sha256, listing.metadata_sha256);
    }
    for (const Address& address : project_.pages | std::views::keys) {
      for (const std::string& name : storage_.page_names(page_folder(address, project_.name))) {
        judge_page(address, name);
      }
    }
    judge_files();
    return std::move(verdict_);
  }

 private:
  void expect(const std::string& path, const Digest& wheel, const Digest& metadata) {
    files_.insert({{path, wheel}, {metadata_path(path), metadata}});
  }

  void fault(std::string message, std::string fix) {
    verdict_.faults.push_back({.message = std::move(message), .fix = std::move(fix)});
  }

  void judge_page(const Address& address, const std::string& name) {
    const std::int64_t wanted = project_.pages.at(address);
    const auto page = storage_.read(name);
    if (!page) {
      if (wanted <= project_.settled) fault("the page " + name + " is missing", write_again);
      return;
    }
    ++verdict_.pages;
    const auto shown = revision_of(page->text);
    const std::vector<Link> links = links_on(page->text);
    const bool may_lag = shown && shown < wanted && wanted > project_.settled;
    if (!may_lag && (shown != wanted || links != links_on(project_page(project_, address)))) {
      fault("the page " + name + " does not have the links that it should",
            fmt::format("remove it, and {}", write_again));
    }
    for (const Link& link : links) {
      const std::string path =
          (fs::path(page_folder(address, project_.name)) / link.target).lexically_normal();
      if (path.starts_with("files/")) expect(path, link.sha256, link.metadata_sha256);
    }
  }

  void judge_files() {
    const std::vector<std::pair<std::string, Digest>> files(files_.begin(), files_.end());
    std::vector<std::optional<Digest>> found(files.size());
    parallel_for(files.size(), streams,
                 [&](std::size_t at) { found[at] = storage_.hash_of(files[at].first); });
    verdict_.files = files.size();
    for (std::size_t at = 0; at < files.size(); ++at) {
      const auto& [path, digest] = files[at];
      if (!found[at]) {
        fault(path + " is missing", "add that wheel again");
      } else if (found[at] != digest) {
        fault(fmt::format("{} has the sha256 {}, not {}", path, *found[at], digest),
              "remove that file, and add the wheel again");
      }
    }
  }

  const Storage& storage_;
  const Project& project_;
  std::set<std::pair<std::string, Digest>> files_;
  Verdict verdict_;
};

/// What looks like a fault may be the work of a publisher who came between.
Verdict judge_project(const Index& index, Project project) {
  for (;;) {
    Verdict verdict = ProjectJudge(index.storage(), project).verdict();
    if (verdict.faults.empty()) return verdict;
    const std::int64_t judged = project.revision;
    project = index.project(project.name);
    if (project.revision == judged) return verdict;
  }
}

/// `projects` are those that the records have at this address, each with whether it is settled.
Verdict judge_address_page(const Index& index, const Address& address, const std::string& name,
                           std::map<std::string, bool> projects) {
  const auto page = index.storage().read(name);
  if (page && !revision_of(page->text)) return {};
  Verdict verdict{.pages = page ? 1U : 0U};
  for (const Link& link : links_on(page.value_or(Stored()).text)) {
    const std::string project = project_key(link.target.substr(0, link.target.find('/')));
    if (projects.erase(project) > 0 || index.project(project).pages.contains(address)) continue;
    verdict.faults.push_back(
        {.message = fmt::format("the page {} links to {}, which has no record", name, project),
         .fix = "restore " + Project::record_name(project) + " from a backup"});
  }
  for (const auto& [project, is_settled] : projects) {
    if (!is_settled) continue;
    verdict.faults.push_back(
        {.message = fmt::format("the page {} does not link to {}", name, project),
         .fix = write_again});
  }
  return verdict;
}

}  // namespace

Verdict verify(const Index& index) {
  const std::vector<Project> projects = index.projects();
  std::vector<Verdict> parts(projects.size());
  parallel_for(projects.size(), streams,
               [&](std::size_t at) { parts[at] = judge_project(index, projects[at]); });
  Verdict all;
  for (const Verdict& part : parts) merge(all, part);

  std::map<Address, std::map<std::string, bool>> addresses;
  for (const Address& address : index.front().addresses) addresses[address];
  for (const Project& project : projects) {
    for (const auto& [address, changed] : project.pages) {
      addresses[address][project.name] = changed <= project.settled;
    }
  }
  for (const auto& [address, listed] : addresses) {
    for (const std::string& name : index.storage().page_names(address.folder())) {
      merge(all, judge_address_page(index, address, name, listed));
    }
  }
  const auto has_settled = [](const Project& project) { return project.settled > 0; };
  for (const std::string& name : index.storage().page_names("")) {
    if (index.storage().read(name)) {
      ++all.pages;
    } else if (std::ranges::any_of(projects, has_settled)) {
      all.faults.push_back({.message = "the front page is missing", .fix = "add any wheel again"});
    }
  }
  return all;
}

Diagnostic unsettled(const Project& project) {
  return {.message = fmt::format("a change to {} is not finished, so its pages may not show it yet",
                                 project.name),
          .fix = "if its command was killed, run that again"};
}

}  // namespace felloe::index
