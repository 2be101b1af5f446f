// Tests that cannot run for lack of a GPU, under `test.wait-for-gpu`. They are known by what the
// runtimes say on such a machine, and count as skipped with a message of their own.
#pragma once

#include "actions/test/junit.hpp"
#include "base/process/process.hpp"

namespace felloe::actions {

/// Marks as waiting the tests that failed or were skipped for lack of a GPU. A case that failed
/// without reporting any test gets one that waits, if its `output` ends that way. True if the
/// tests that wait account for its `status`.
bool put_off_for_gpu(TestResults& tests, const ExitStatus& status, std::string_view output);

bool is_waiting(const TestResult& test);

}  // namespace felloe::actions
