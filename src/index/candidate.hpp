#pragma once

#include "base/file.hpp"
#include "base/work.hpp"
#include "index/listing.hpp"

namespace felloe::index {

/// A wheel on this machine, on its way to installers.
struct Candidate {
  fs::path path;
  FileStatus status;     ///< From before it was read.
  std::string metadata;  ///< Its METADATA.
  Listing listing;       ///< Without an address, a path, a date or GPUs.
  /// Waits until all the wheels that were read with it have been unpacked. Throws an Error if one
  /// is damaged, so none of them may be published before this has returned.
  std::function<Strings()> gpus = [] { return Strings(); };

  /// Throws an Error if the file has been replaced or written to.
  void require_unchanged() const;
};

/// Throws an Error with all that would keep pip from installing the wheels, but for damage to their
/// members. Unpacking takes about as long as uploading, so it goes on in the background.
std::vector<Candidate> read_candidates(const std::vector<fs::path>& wheels, const Work& work);
/// Waits for that, and throws what it has found.
void require_sound(const std::vector<Candidate>& wheels);

/// Calls `judge` with each wheel. Throws an Error with all that it returns or throws, each behind
/// the wheel's name and `verdict`.
void refuse_wheels(const std::vector<fs::path>& wheels, std::string_view verdict,
                   const std::function<std::vector<Diagnostic>(const fs::path&)>& judge);

}  // namespace felloe::index
