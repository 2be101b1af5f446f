// Any bytes must give members or an Error. A member that verifies must read the same at any offset.
#include <cstdlib>

#include "zip/faults.hpp"
#include "zip/member.hpp"

namespace felloe::zip {
namespace {

void try_member(const Archive& archive, const Entry& entry) {
  if (entry.size > 8 * mib) return;
  const std::string whole = read_member(archive, entry);
  MemberSource member(archive, entry);
  const std::size_t half = whole.size() / 2;
  const std::string second = member.read(half, whole.size() - half);
  if (member.read(0, half) + second != whole) std::abort();
}

void try_archive(Source& file) {
  const Archive archive(file);
  name_faults(archive);
  layout_faults(archive);
  for (const Entry& entry : archive.entries()) try_member(archive, entry);
}

}  // namespace
}  // namespace felloe::zip

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  felloe::MemorySource file("input", {data, size});
  try {
    felloe::zip::try_archive(file);
  } catch (const felloe::Error&) {
    return 0;
  }
  return 0;
}
