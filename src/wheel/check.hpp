// Finds the faults of a finished wheel that would hurt after upload. The verdict depends on the
// wheel alone, never on the libraries of this machine.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/file.hpp"
#include "base/text.hpp"
#include "base/work.hpp"
#include "wheel/finding.hpp"

namespace felloe::wheel {

struct CheckOptions {
  std::optional<std::uint64_t> max_size;
  Strings exclude;  ///< Globs on the sonames that something else provides, as given to repair.
  Work work;
};

/// A damaged wheel gives findings; only one that cannot be opened gives an Error.
std::vector<Finding> check(const fs::path& wheel, const CheckOptions& options);

bool has_errors(const std::vector<Finding>& findings);

}  // namespace felloe::wheel
