#include "actions/test/gpu_wait.hpp"

#include <array>
#include <csignal>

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

/// "needs CUDA", but not "the CUDA extension could not be loaded".
bool skips_for_gpu(const TestResult& test) {
  const std::string reason = lower_case(test.message);
  const auto has = [&](const char* word) { return contains(reason, word); };
  return test.outcome == TestResult::Outcome::skipped &&
         (tells_of_no_gpu(reason) ||
          ((has("cuda") || has("gpu")) &&
           std::ranges::none_of(
               std::array{"buil", "compil", "extension", "import", "load", "symbol"}, has)));
}

void put_off(TestResult& test, std::string_view why) {
  test.outcome = TestResult::Outcome::skipped;
  test.message = std::string(waiting_mark).append(why);
}

}  // namespace

bool put_off_for_gpu(TestResults& tests, const ExitStatus& status, std::string_view output) {
  if (tests.empty()) {
    // An exception that nothing catches aborts a C++ program. No other signal says anything.
    const bool gave_up = (status.code > 0 && status.code <= 128) || status.code == 128 + SIGABRT ||
                         status.code == 255 || status.signal == SIGABRT;
    const auto all = lines(trim(output));
    if (!gave_up || all.empty() || !tells_of_no_gpu(all.back()) ||
        contains(lower_case(all.back()), "warn")) {
      return false;
    }
    put_off(tests.emplace_back(TestResult{.name = "all"}), all.back());
    return true;
  }
  // With -x, pytest has not run the tests behind the first that failed.
  if (contains(output, " stopping after ")) return false;
  const bool is_collection = tests.size() == 1 && tests[0].outcome == TestResult::Outcome::errored;
  bool any = false;
  for (TestResult& test : tests) {
    const bool has_failed = test.is_failure() && tells_of_no_gpu(test.message);
    if (has_failed || skips_for_gpu(test)) put_off(test, std::string(test.message));
    any |= has_failed;
  }
  return any && (status.code == 1 || (status.code == 2 && is_collection));
}

bool is_waiting(const TestResult& test) {
  return test.outcome == TestResult::Outcome::skipped && test.message.starts_with(waiting_mark);
}

}  // namespace felloe::actions
