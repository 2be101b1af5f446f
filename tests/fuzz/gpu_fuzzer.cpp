// Any bytes must give a listing and verdicts, or an Error.
#include "base/error.hpp"
#include "gpu/compatibility.hpp"
#include "gpu/scan.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace felloe::gpu;
  felloe::MemorySource file("input", {data, size});
  try {
    const Containers found = scan(file).value_or(Containers());
    for (const char* gpu : {"sm_90", "gfx90a:xnack-", "pvc"}) runs_on(found, parse_arch(gpu));
  } catch (const felloe::Error&) {
    return 0;
  }
  return 0;
}
