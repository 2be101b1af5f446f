#pragma once

#include "base/file.hpp"
#include "base/work.hpp"
#include "index/listing.hpp"

namespace felloe::index {

/// A wheel on this machine that installers can take.
struct Candidate {
  fs::path path;
  FileStatus status;     ///< From before it was read.
  std::string metadata;  ///< Its METADATA.
  Listing listing;       ///< Without an address, a path or a date.

  /// Throws an Error unless `file` is the one that was read, and has not been written to since.
  void require_unchanged(const File& file) const;
};

/// Reads all of each wheel. Throws an Error with all that would keep pip from installing them.
std::vector<Candidate> read_candidates(const std::vector<fs::path>& wheels, const Work& work);

/// Calls `judge` with each wheel. Throws an Error with all that it returns or throws, each behind
/// the wheel's name and `verdict`.
void refuse_wheels(const std::vector<fs::path>& wheels, std::string_view verdict,
                   const std::function<std::vector<Diagnostic>(const fs::path&)>& judge);

}  // namespace felloe::index
