#include "actions/junit.hpp"

#include <pugixml.hpp>

#include "base/error.hpp"

namespace felloe::actions {

TestCounts& TestCounts::operator+=(const TestCounts& other) {
  passed += other.passed;
  failed += other.failed;
  skipped += other.skipped;
  skip_reasons.insert(other.skip_reasons.begin(), other.skip_reasons.end());
  return *this;
}

std::optional<TestCounts> read_junit(const fs::path& path) {
  if (!is_file(path)) return std::nullopt;
  pugi::xml_document document;
  const pugi::xml_parse_result parsed = document.load_file(path.c_str());
  if (!parsed) throw Error("wrote a malformed JUnit file: {}", parsed.description());
  TestCounts counts;
  for (const pugi::xpath_node& found : document.select_nodes("//testcase")) {
    const pugi::xml_node test = found.node();
    const pugi::xml_node skipped = test.child("skipped");
    const std::string_view status = test.attribute("status").value();
    if (!test.child("failure").empty() || !test.child("error").empty()) {
      ++counts.failed;
    } else if (!skipped.empty() || status == "notrun" || status == "disabled") {
      ++counts.skipped;
      const std::string reason = skipped.attribute("message").value();
      if (!reason.empty()) counts.skip_reasons.insert(reason.substr(0, reason.find('\n')));
    } else {
      ++counts.passed;
    }
  }
  return counts;
}

}  // namespace felloe::actions
