#pragma once

#include <algorithm>
#include <ranges>
#include <vector>

namespace felloe {

/// Adds a range, or a list in braces, at the end. `more` must not be part of `all`.
template <typename Item, std::ranges::common_range Items = std::vector<Item>>
void append(std::vector<Item>& all, const Items& more) {
  all.insert(all.end(), more.begin(), more.end());
}

/// Adds an item at the end, unless it is there already.
template <typename Item>
void add_once(std::vector<Item>& all, const std::type_identity_t<Item>& item) {
  if (std::ranges::count(all, item) == 0) all.push_back(item);
}

}  // namespace felloe
