// Any bytes must parse and be rewritten, or give an Error.
#include "elf/dynamic.hpp"
#include "elf/linkage.hpp"
#include "elf/rewrite.hpp"

namespace felloe::elf {
namespace {

void try_file(Source& file) {
  const Image image = read_image(file);
  Changes changes{.soname = "libfuzz.so", .search_path = "$ORIGIN"};
  for (const std::string& soname : read_linkage(image).needed) {
    changes.renamed[soname] = "libnew.so";
  }
  visit_by_name(image, dynamic_symbols(image), [](std::string_view, const Symbol&) {});
  PatchedSource result(file, rewrite(file, changes));
  read_linkage(read_image(result));
}

}  // namespace
}  // namespace felloe::elf

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  felloe::MemorySource file("input", {data, size});
  try {
    felloe::elf::try_file(file);
  } catch (const felloe::Error&) {
    return 0;
  }
  return 0;
}
