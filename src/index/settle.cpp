// What follows a change of the records: the pages, and then the garbage.

#include "base/threads.hpp"
#include "index/index.hpp"
#include "index/pages.hpp"

namespace felloe::index {

Error page_in_the_way(const std::string& name) {
  return Error("felloe did not write the index's {}, and will not replace it", name)
      .fix("move that page away, or publish to another channel or folder");
}

void Index::settle(const std::vector<Project>& projects, const std::string& url) const {
  if (projects.empty()) return;
  parallel_for(projects.size(), streams,
               [&](std::size_t at) { write_project_pages(projects[at]); });
  std::map<Address, Strings> names;
  for (const Project& project : projects) {
    for (const Address& address : project.pages | std::views::keys) {
      names[address].push_back(project.name);
    }
  }
  for (const auto& [address, listed] : names) write_address_page(address, listed);
  write_front(projects, url);
  parallel_for(projects.size(), streams, [&](std::size_t at) { finish(projects[at]); });
}

/// Writes `text` unless the page shows a later revision, which is at most what `latest` then gives.
/// Returns the names under which somebody else has a page.
Strings Index::write_page(const std::string& folder, const std::string& text,
                          const std::function<std::int64_t()>& latest) const {
  Strings strangers;
  for (const std::string& name : storage_->page_names(folder)) {
    update(*storage_, name, [&](const std::optional<Stored>& page) -> std::optional<std::string> {
      const auto shown = page ? revision_of(page->text) : 0;
      if (shown && shown <= revision_of(text)) return text;
      if (!shown) {
        strangers.push_back(name);
      } else if (shown > latest()) {
        throw Error("the index's page {} is newer than its record", name)
            .fix("restore the latest records, or remove the page to have it made from these");
      }
      return std::nullopt;
    });
  }
  return strangers;
}

void Index::write_project_pages(const Project& project) const {
  const auto addresses =
      collect<std::vector<Address>>(project.pages, [](const auto& page) { return page.first; });
  parallel_for(addresses.size(), streams, [&](std::size_t at) {
    const Strings strangers =
        write_page(page_folder(addresses[at], project.name), project_page(project, addresses[at]),
                   [&] { return this->project(project.name).revision; });
    if (!strangers.empty()) throw page_in_the_way(strangers.front());
  });
}

void Index::write_address_page(const Address& address, const Strings& projects) const {
  Strings strangers;
  for (const std::string& name : storage_->page_names(address.folder())) {
    update(*storage_, name, [&](const std::optional<Stored>& page) -> std::optional<std::string> {
      if (!page) return address_page(address, "", projects);
      if (revision_of(page->text)) return address_page(address, page->text, projects);
      strangers.push_back(name);
      return std::nullopt;
    });
  }
  warn_of_strangers(strangers);
}

void Index::write_front(const std::vector<Project>& projects, const std::string& url) const {
  Front result;
  update(*storage_, Front::record_name, [&](const std::optional<Stored>& stored) {
    const Front before = stored ? Front::parse(stored->text) : Front();
    result = before;
    if (!url.empty()) result.url = url.ends_with('/') ? url : url + "/";
    for (const Project& project : projects) result.show(project);
    if (result != before) ++result.revision;
    return result.text();
  });
  warn_of_strangers(write_page("", front_page(result), [&] { return front().revision; }));
}

void Index::finish(const Project& project) const {
  if (project.settled == project.revision) return;
  parallel_for(project.garbage.size(), streams, [&](std::size_t at) {
    storage_->remove(project.garbage[at]);
    storage_->remove(metadata_path(project.garbage[at]));
  });
  update(*storage_, Project::record_name(project.name), [&](const std::optional<Stored>& stored) {
    Project now = Project::parse(project.name, stored.value_or(Stored()).text);
    now.settled = std::max(now.settled, project.revision);
    std::erase_if(now.garbage,
                  [&](const std::string& path) { return contains(project.garbage, path); });
    return now.text();
  });
}

/// No installer reads these pages, so the index works without them.
void Index::warn_of_strangers(const Strings& pages) const {
  if (pages.empty()) return;
  work_.warn({.message = fmt::format("felloe did not write the index's {}, and leaves it alone",
                                     pages.front()),
              .fix = "to have felloe's page there, remove that one"});
}

}  // namespace felloe::index
