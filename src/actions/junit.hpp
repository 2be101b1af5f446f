#pragma once

#include <optional>
#include <set>

#include "base/file.hpp"

namespace felloe::actions {

struct TestCounts {
  std::size_t passed = 0;
  std::size_t failed = 0;
  std::size_t skipped = 0;
  std::set<std::string> skip_reasons;
  std::string first_failure;  ///< "failed in test_a: assert 1 == 2". A sum does not keep it.

  std::size_t total() const { return passed + failed + skipped; }
  TestCounts& operator+=(const TestCounts& other);
};

/// The tests in a JUnit XML file; nothing if there is no file. Throws an Error if it is malformed.
std::optional<TestCounts> read_junit(const fs::path& path);

}  // namespace felloe::actions
