// An index's HTML: PEP 503 for installers, and the same pages laid out for people. All links are
// relative, so an index can be served from anywhere.
#pragma once

#include "base/markup.hpp"
#include "index/front.hpp"

namespace felloe::index {

inline std::string page_folder(const Address& address, const std::string& project) {
  return address.folder() + project + "/";
}

/// The revision of the record that a page shows. Nothing if felloe did not write the page.
std::optional<std::int64_t> revision_of(std::string_view page);

std::string project_page(const Project& project, const Address& address);

/// The page of an address, which names `projects` and those on the `earlier` one. No project ever
/// leaves it, so it needs no record.
std::string address_page(const Address& address, std::string_view earlier, const Strings& projects);

/// Defined in front_page.cpp.
std::string front_page(const Front& front);

struct Link {
  std::string tag;     ///< All of `<a …>`.
  std::string target;  ///< Decoded, and without its fragment.
  Digest sha256;
  Digest metadata_sha256;

  bool operator==(const Link&) const = default;
};

/// The links on a page of felloe's or of PyPI's.
std::vector<Link> links_on(std::string_view page);

// What the pages share.
std::string page(std::string_view title, std::int64_t revision, const Markup& body);
Markup gpu_cell(const Listing& listing);

}  // namespace felloe::index
