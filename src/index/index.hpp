// A static package index, which any number of publishers may change at once.
//
//     index.html                      for people
//     CHANNEL/BACKEND/[PROJECT/]      the pages of PEP 503
//     files/PROJECT/HASH/WHEEL        each wheel once, with its .metadata
//     records/                        what the pages are made from
//
// Every change goes in one order: store the files, swap the project's record, bring the pages up to
// it, and remove the garbage. So no link is ever dead, wherever a publisher is killed. Each page
// says which revision it shows, so a slow publisher cannot set one back. And each command ends by
// settling the record as it finds it, which finishes whatever an earlier one has left.
#pragma once

#include "index/candidate.hpp"
#include "index/front.hpp"
#include "index/storage.hpp"

namespace felloe::index {

/// How many requests a command has under way at once, at each level.
inline constexpr int streams = 4;

struct AddOptions {
  std::string channel{usual_channel};
  Strings backends;  ///< Each wheel is listed for all of them; with none, for its label's.
  std::string url;   ///< Where users find the index. It is remembered.

  /// Throws a usage Error for a name or an address that cannot be used.
  void check() const;
};

struct Pruned {
  Listings dropped;
  Strings removed;  ///< The paths of the wheels that no channel lists any more.
};

/// All but `add` throw an Error if there is no index.
class Index {
 public:
  Index(std::unique_ptr<Storage> storage, Work work);

  const Storage& storage() const { return *storage_; }
  /// Where an installer finds it; ends in a slash.
  std::string url() const;

  /// Makes the index if need be. It stores nothing if one of the names stands for other bytes.
  Outcomes add(const std::vector<Candidate>& wheels, const AddOptions& options) const;
  Outcomes promote(const Pin& pin, const std::string& from, const std::string& to) const;
  /// Without a reason it undoes a yank.
  Outcomes yank(const Pin& pin, const std::string& channel,
                const std::optional<std::string>& reason) const;
  Pruned prune(const std::string& channel, std::size_t keep, bool is_dry_run) const;

  Front front() const;
  /// Empty if the index has never had it.
  Project project(const std::string& name) const;
  std::vector<Project> projects() const;
  /// Throws an Error if the index has never had this channel.
  void require_channel(const std::string& channel) const;

 private:
  using Change = std::function<void(Project&)>;
  using Offers = std::vector<std::pair<const Candidate*, Listing>>;

  void create() const;
  Project changed(Project project, const Change& change) const;
  Project commit(const std::string& name, const Change& change) const;
  Project commit_offers(const Offers& offers, const Check& ready, Outcomes& outcomes) const;
  void store(const Candidate& wheel, const std::string& path, const Check& ready) const;

  // These are in settle.cpp.
  void settle(const std::vector<Project>& projects, const std::string& url = {}) const;
  void write_project_pages(const Project& project) const;
  void write_address_page(const Address& address, const Strings& projects) const;
  void write_front(const std::vector<Project>& projects, const std::string& url) const;
  void finish(const Project& project) const;
  Strings write_page(const std::string& folder, const std::string& text,
                     const std::function<std::int64_t()>& latest) const;
  void warn_of_strangers(const Strings& pages) const;

  std::unique_ptr<Storage> storage_;
  Work work_;
};

/// The lines that install these wheels from the index at `url`, each once.
Strings pip_lines(const Outcomes& outcomes, std::string_view url);

/// For a project's page that felloe did not write.
Error page_in_the_way(const std::string& name);

}  // namespace felloe::index
