#include "toolkit/nonshared.hpp"

#include <elf.h>

#include <map>
#include <set>

#include "base/bytes.hpp"
#include "base/source.hpp"
#include "base/text.hpp"
#include "elf/dynamic.hpp"

namespace felloe::toolkit {
namespace {

using Names = std::set<std::string, std::less<>>;

/// Only a symbol's default version can be linked to.
Names promised_symbols(const fs::path& shared, const wheel::Policy& policy) {
  FileSource file(shared);
  const elf::Image image = elf::read_image(file);
  const elf::Range strings = elf::dynamic_strings(image);
  std::map<std::uint16_t, bool> is_allowed;
  for (const elf::VersionDefinition& version : elf::version_definitions(image)) {
    is_allowed[version.index] =
        policy.allows_version(image.string_at(strings, version.names.at(0)));
  }
  Names names;
  for (const elf::Symbol& symbol : elf::dynamic_symbols(image)) {
    if (symbol.defined && !symbol.hidden && is_allowed[symbol.version]) {
      names.insert(image.string_at(strings, symbol.name));
    }
  }
  return names;
}

/// The same object file, of the same size, for a 64-bit machine.
std::string without_definitions(std::string object, const Names& promised) {
  MemorySource file("a member of the archive", object);
  if (!elf::has_magic(file)) return object;
  const elf::Image image = elf::read_image(file);
  const elf::Section* symbols = image.section(SHT_SYMTAB);
  if (symbols == nullptr) return object;
  const elf::Section& strings = image.sections.at(symbols->link);
  const std::endian order = image.target().order;
  // The local symbols come first.
  for (std::uint64_t index = symbols->info; index < symbols->size / sizeof(Elf64_Sym); ++index) {
    const std::uint64_t at = symbols->offset + (index * sizeof(Elf64_Sym));
    ByteReader fields(std::string_view(object).substr(at), order);
    const std::uint32_t name = fields.u32();
    const std::uint8_t info = fields.u8();
    const std::uint8_t other = fields.u8();
    if (fields.u16() == SHN_UNDEF) continue;
    ByteWriter symbol(order);
    symbol.u32(name);
    if (promised.contains(image.string_at({strings.offset, strings.size}, name))) {
      symbol.number(ELF64_ST_INFO(STB_GLOBAL, ELF64_ST_TYPE(info)), 1).number(STV_DEFAULT, 1);
      symbol.u16(SHN_UNDEF).u64(0).u64(0);
    } else {
      symbol.number(info, 1).number(other - ELF64_ST_VISIBILITY(other) + STV_HIDDEN, 1);
    }
    object.replace(at, symbol.bytes().size(), symbol.bytes());
  }
  return object;
}

}  // namespace

std::string nonshared_archive(std::string archive, const fs::path& shared,
                              const wheel::Policy& policy) {
  constexpr std::string_view magic = "!<arch>\n";
  constexpr std::size_t header_size = 60;
  constexpr std::size_t size_field = 48;
  const Names promised = promised_symbols(shared, policy);
  for (std::size_t at = magic.size(); at + header_size <= archive.size();) {
    const std::int64_t size = parse_int(trim(archive.substr(at + size_field, 10))).value_or(-1);
    at += header_size;
    if (!archive.starts_with(magic) || !fits(at, size, archive.size())) {
      throw Error("the static build of {} is not an archive", shared.filename().string());
    }
    archive.replace(at, size, without_definitions(archive.substr(at, size), promised));
    at += align_up(size, 2);
  }
  return archive;
}

}  // namespace felloe::toolkit
