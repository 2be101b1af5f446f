// Only a pass clears a failure, also one that no report names. A crash leaves no report, so the
// test that crashed has to be found in the output, or else it may have been any.
#pragma once

#include "actions/test/case_result.hpp"

namespace felloe::actions {

/// For an attempt that has failed outside the tests that it reports. `tail` is how its output ends.
OuterFailure outer_failure_of(const TestResults& tests, std::string_view tail);

/// Why an attempt with these tests does not make it good; empty if it does.
std::string left_open(const OuterFailure& failure, const TestResults& tests, std::string_view tail);

/// What is to be made good after both.
OuterFailure combined(OuterFailure first, const OuterFailure& second);

}  // namespace felloe::actions
