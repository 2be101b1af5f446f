#include "elf/rewrite.hpp"

#include <link.h>

#include "elf/dynamic.hpp"
#include "elf/linkage.hpp"
#include "random.hpp"

namespace felloe::elf {
namespace {

/// Real libraries that are sure to be here: the ones that this test runs on.
Strings loaded_libraries() {
  Strings paths;
  ::dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* found) {
        if (contains(info->dlpi_name, "/lib") && contains(info->dlpi_name, ".so")) {
          static_cast<Strings*>(found)->emplace_back(info->dlpi_name);
        }
        return 0;
      },
      &paths);
  return paths;
}

Strings symbol_names(const Image& image) {
  Strings names;
  visit_by_name(image, dynamic_symbols(image),
                [&](std::string_view name, const Symbol&) { names.emplace_back(name); });
  return names;
}

/// Code and data by address, as the loader maps them.
std::map<std::uint64_t, std::string> program_bytes(const Image& image) {
  std::map<std::uint64_t, std::string> bytes;
  for (const Section& section : image.sections) {
    if (section.type != SHT_PROGBITS || (section.flags & SHF_ALLOC) == 0 || section.size == 0 ||
        image.name_of(section) == ".interp") {
      continue;
    }
    bytes[section.address] =
        image.file.read(image.mapped(section.address, section.size).offset, section.size);
  }
  return bytes;
}

class RewriteProperty : public PropertyTest {
 protected:
  /// Makes up changes, and applies them to `linkage` by hand.
  Changes change(Linkage& linkage) {
    Changes changes;
    if (chance()) changes.soname = linkage.soname = word(300);
    if (chance()) {
      changes.search_path = chance() ? "" : word(9) + ":" + word(5000);
      linkage.search_path = split_search_path(*changes.search_path);
      changes.as_runpath = linkage.is_runpath = !linkage.search_path.empty() && chance();
    }
    for (std::string& soname : linkage.needed) {
      if (chance()) continue;
      const std::string name = changes.renamed[soname] = word(40) + soname;
      if (auto versions = linkage.versions.extract(soname)) {
        linkage.versions[name] = versions.mapped();
      }
      soname = name;
    }
    return changes;
  }
};

TEST_P(RewriteProperty, ChangesWhatWasAskedAndNothingElse) {
  const Strings paths = loaded_libraries();
  FileSource file(paths.at(GetParam() % paths.size()));
  SCOPED_TRACE(file.name());
  const Image original = read_image(file);
  Linkage expected = read_linkage(original);
  std::string bytes = file.read(0, file.size());
  for (int round = 0; round < 3; ++round) {
    MemorySource before("before", bytes);
    PatchedSource after(before, rewrite(before, change(expected)));
    bytes = after.read(0, after.size());
  }
  MemorySource result("result", bytes);
  const Image image = read_image(result);
  const Linkage found = read_linkage(image);
  EXPECT_EQ(std::tie(found.soname, found.needed, found.search_path, found.is_runpath),
            std::tie(expected.soname, expected.needed, expected.search_path, expected.is_runpath));
  EXPECT_EQ(found.versions, expected.versions);
  EXPECT_EQ(found.interpreter, expected.interpreter);
  EXPECT_TRUE(symbol_names(image) == symbol_names(original));
  EXPECT_TRUE(program_bytes(image) == program_bytes(original));
  EXPECT_LE(image.segments.size(), original.segments.size() + 1);
}

TEST_P(RewriteProperty, SymbolsAreCountedAlikeWithoutSectionHeaders) {
  const Strings paths = loaded_libraries();
  FileSource file(paths.at(GetParam() % paths.size()));
  Image image = read_image(file);
  const std::size_t count = dynamic_symbols(image).size();
  image.sections.clear();
  EXPECT_EQ(dynamic_symbols(image).size(), count) << file.name();
}

INSTANTIATE_TEST_SUITE_P(Seeds, RewriteProperty, testing::Range(0, 24));

TEST(Rewrite, RefusesToRemoveALibraryWhoseVersionsAreNeeded) {
  FileSource file("/proc/self/exe");
  EXPECT_THROW(rewrite(file, {.removed = {"libc.so.6"}}), Error);
}

TEST(SearchPath, KeepsEmptyEntries) {
  EXPECT_EQ(split_search_path(":a:"), (Strings{"", "a", ""}));
  EXPECT_EQ(split_search_path(""), Strings{});
}

}  // namespace
}  // namespace felloe::elf
