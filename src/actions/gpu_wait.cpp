#include "actions/gpu_wait.hpp"

#include <algorithm>
#include <array>

namespace felloe::actions {
namespace {

constexpr std::string_view waiting_mark = "waits for a GPU: ";

/// In lower case. None of them is said of a library that was built without its GPU code.
constexpr std::array signs{"found no nvidia driver",
                           "no cuda gpus are available",
                           "no hip gpus are available",
                           "no cuda-capable device",
                           "no rocm-capable device",
                           "cuda driver version is insufficient",
                           "cuda driver is a stub library",
                           "cudaerrornodevice",
                           "cudaerrorinsufficientdriver",
                           "cuda_error_no_device",
                           "hiperrornodevice",
                           "libcuda.so.1: cannot open shared object file",
                           "libnvidia-ml.so.1: cannot open shared object file",
                           "0 active drivers",
                           "torch.cuda.is_available() is false",
                           "where false = <function is_available"};

bool tells_of_no_gpu(std::string_view text) {
  return std::ranges::any_of(
      signs, [lower = lower_case(text)](const char* sign) { return contains(lower, sign); });
}

void put_off(TestResult& test, std::string_view why) {
  test.outcome = TestResult::Outcome::skipped;
  test.message = std::string(waiting_mark).append(why);
}

}  // namespace

bool put_off_for_gpu(TestResults& tests, bool failed, std::string_view output) {
  if (failed && tests.empty()) {
    // An earlier line may be a mere warning, before a failure of another kind.
    const auto all = lines(trim(output));
    if (all.empty() || !tells_of_no_gpu(all.back())) return false;
    put_off(tests.emplace_back(TestResult{.name = "all"}), all.back());
    return true;
  }
  bool any = false;
  for (TestResult& test : tests) {
    const std::string reason = lower_case(test.message);
    const bool was_skipped = test.outcome == TestResult::Outcome::skipped &&
                             (contains(reason, "cuda") || contains(reason, "gpu"));
    const bool has_failed = test.is_failure() && tells_of_no_gpu(reason);
    if (was_skipped || has_failed) put_off(test, std::string(test.message));
    any |= has_failed;
  }
  return any;
}

bool is_waiting(const TestResult& test) {
  return test.outcome == TestResult::Outcome::skipped && test.message.starts_with(waiting_mark);
}

}  // namespace felloe::actions
