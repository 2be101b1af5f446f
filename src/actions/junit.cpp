#include "actions/junit.hpp"

#include <pugixml.hpp>

#include "base/error.hpp"
#include "base/text.hpp"

namespace felloe::actions {
namespace {

std::string first_line(std::string_view text) {
  return std::string(code_point_slice(text.substr(0, text.find('\n')), 0, 100));
}

/// pytest hides the cause of a collection failure in the last line of the text.
std::string describe_failure(const pugi::xml_node& fault) {
  std::string message = fault.attribute("message").value();
  const auto text = lines(trim(fault.child_value()));
  if (message == "collection failure" && !text.empty()) {
    message = trim(text.back().substr(text.back().starts_with("E ") ? 1 : 0));
  }
  return fmt::format("failed in {}{}{}", fault.parent().attribute("name").as_string("its suite"),
                     message.empty() ? "" : ": ", first_line(message));
}

}  // namespace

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
      if (!reason.empty()) counts.skip_reasons.insert(first_line(reason));
    } else {
      ++counts.passed;
    }
  }
  // A suite that could not start has no case to carry its error.
  const pugi::xml_node fault = document.select_node("//failure | //error").node();
  if (!fault.empty()) {
    counts.failed = std::max<std::size_t>(counts.failed, 1);
    counts.first_failure = describe_failure(fault);
  }
  return counts;
}

}  // namespace felloe::actions
