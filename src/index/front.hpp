// The record of the index as a whole, from which its front page is made. Its size does not grow
// with the number of wheels or projects, since every change has to read and write it.
#pragma once

#include <set>

#include "index/project.hpp"

namespace felloe::index {

struct Front {
  static constexpr const char* record_name = "records/index.json";
  static constexpr std::size_t most_projects = 30;

  /// A project's newest release at each address.
  struct Summary {
    std::string project;
    std::int64_t revision = 0;
    Listings wheels;

    bool operator==(const Summary&) const = default;
  };

  std::int64_t revision = 0;
  std::string url;  ///< Where its users find the index; empty unless a publisher has said so.
  std::set<Address> addresses;
  std::vector<Summary> projects;  ///< The one that has changed last comes last.
  bool is_partial = false;        ///< It has had to leave projects out.

  bool operator==(const Front&) const = default;

  /// Throws an Error if the record is damaged or newer.
  static Front parse(std::string_view text);
  std::string text() const;

  /// Takes in a project, unless it knows a later revision.
  void show(const Project& project);
};

}  // namespace felloe::index
