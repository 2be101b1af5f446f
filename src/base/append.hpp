#pragma once

#include <ranges>
#include <vector>

namespace felloe {

/// Adds a range, or a list in braces, at the end. `more` must not be part of `all`.
template <typename Item, std::ranges::common_range Items = std::vector<Item>>
void append(std::vector<Item>& all, const Items& more) {
  all.insert(all.end(), more.begin(), more.end());
}

}  // namespace felloe
