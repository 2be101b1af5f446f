#pragma once

#include "index/index.hpp"

namespace felloe::index {

struct Verdict {
  std::vector<Diagnostic> faults;
  std::vector<Diagnostic> warnings;  ///< Of changes that were begun and not finished.
  std::size_t pages = 0;
  std::size_t files = 0;
};

/// Holds the pages against the records, and reads every file that either of them names. It changes
/// nothing, and others may publish meanwhile.
Verdict verify(const Index& index);

/// The warning for a project whose pages may lag behind its record.
Diagnostic unsettled(const Project& project);

}  // namespace felloe::index
