// All that an index knows of one project, in every channel. It is one record, so one swap decides
// each race between publishers. Pages only follow it.
//
// A file cannot be removed on a condition. Instead, a path that has once lost its last listing is
// never used again: the same wheel would come back under another. So whoever has seen a path in
// `garbage` may remove that file at any later time.
#pragma once

#include <map>

#include "index/listing.hpp"

namespace felloe::index {

/// NAME==VERSION, as a person has typed it. Without a label it stands for all labels.
struct Pin {
  std::string project;
  std::string version;

  /// Throws a usage Error for anything else.
  static Pin parse(std::string_view text);
  bool matches(const Listing& listing) const;
  std::string text() const { return project + "==" + version; }
};

/// A listing, and whether a command has changed it or found it so.
struct Outcome {
  Listing listing;
  bool is_changed = false;
};

using Outcomes = std::vector<Outcome>;

struct Project {
  /// What a name has stood for. It outlives the wheel's listings.
  struct Claim {
    std::string identity;  ///< The same for all spellings of a wheel's name.
    std::string backend;   ///< Empty for a file that was stored and then refused.
    Digest sha256;
    std::string path;

    bool operator==(const Claim&) const = default;
  };

  std::string name;
  std::int64_t revision = 0;  ///< Counts the changes to the rest.
  std::int64_t settled = 0;   ///< The pages are known to show this revision, or a later one.
  /// The revision at which each page last changed. A page that is empty now stays.
  std::map<Address, std::int64_t> pages;
  Listings listings;  ///< In the order in which they were added.
  std::vector<Claim> claims;
  Strings garbage;  ///< Paths to remove once the pages show this revision.

  bool operator==(const Project&) const = default;

  static std::string record_name(const std::string& name);
  /// Throws an Error if the record is damaged or newer.
  static Project parse(const std::string& name, std::string_view text);
  std::string text() const;

  /// Lists a wheel at its address, unless it is there, and gives it its path. Throws an Error if
  /// its name stands, or ever stood, for other bytes.
  Outcome add(Listing wheel);
  /// Throws an Error if `from` lacks the release, or has it yanked.
  Outcomes promote(const Pin& pin, const std::string& from, const std::string& to);
  /// Without a reason it undoes a yank. Throws an Error if the channel lacks the release.
  Outcomes yank(const Pin& pin, const std::string& channel,
                const std::optional<std::string>& reason);
  /// Drops, for each backend, what is older than its newest `keep` releases that are not yanked.
  Listings prune(const std::string& channel, std::size_t keep);
  /// Makes garbage of a stored file, unless it is listed.
  void abandon(const Listing& stored);

  Listings at(const Address& address) const;
  /// The wheels of the newest release at an address that is not yanked.
  Listings newest_at(const Address& address) const;

 private:
  std::string path_for(const Listing& wheel, const std::string& identity) const;
  /// Throws an Error if there are none.
  std::vector<Listing*> pinned(const Pin& pin, const std::string& channel);
  void note_change(const Address& address) { pages[address] = revision + 1; }
};

}  // namespace felloe::index
