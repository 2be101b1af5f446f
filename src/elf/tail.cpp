// A table that outgrows its place moves to the end of the file, into a new segment that is loaded
// above all others. Only the dynamic section and the headers say where such tables are, so no code
// has to be touched.
//
// The new segment needs a program header, and that table has no spare room either. It is best left
// where it is, since old kernels and old versions of `strip` expect it behind the ELF header. So
// the few tables that follow it move out of the way, into the new segment as well. Only where they
// are unknown, or may be referred to by code, do the program headers themselves move.
//
// Whatever moves is zeroed, so the file compresses to the same size as before.
#include "elf/tail.hpp"

#include <elf.h>

#include <algorithm>
#include <array>

#include "elf/dynamic.hpp"

namespace felloe::elf {
namespace {

constexpr std::uint64_t smallest_page = 4 * kib;
constexpr std::uint64_t largest_page = 64 * kib;
constexpr std::uint64_t table_align = 64;
constexpr std::uint64_t max_padding = gib;
constexpr std::uint64_t max_address = std::uint64_t{1} << 56U;

/// The sections that only the loader reads, and the tags by which it finds them.
constexpr std::array<std::uint32_t, 8> loader_sections{
    SHT_HASH,    SHT_GNU_HASH,   SHT_DYNSYM,     SHT_STRTAB,
    SHT_DYNAMIC, SHT_GNU_versym, SHT_GNU_verdef, SHT_GNU_verneed};
constexpr std::array<std::uint64_t, 7> loader_tags{DT_HASH,   DT_GNU_HASH, DT_SYMTAB, DT_STRTAB,
                                                   DT_VERSYM, DT_VERDEF,   DT_VERNEED};
/// The segments that point at a table, and follow it.
constexpr std::array<std::uint32_t, 4> pointer_segments{PT_DYNAMIC, PT_INTERP, PT_NOTE,
                                                        PT_GNU_PROPERTY};
/// Other notes, such as Crashpad's, hold offsets from themselves to data.
constexpr std::array<std::string_view, 7> movable_names{
    ".interp",       ".note.ABI-tag",    ".note.gnu.build-id",    ".note.gnu.property",
    ".note.package", ".note.go.buildid", ".note.gnu.gold-version"};

bool is_among(const auto& known, const auto& value) {
  return std::ranges::find(known, value) != known.end();
}

Range range_of(const Segment& segment) { return {segment.offset, segment.size}; }

Range range_of(const Section& section) {
  const bool in_file = section.type != SHT_NOBITS && section.type != SHT_NULL;
  return {section.offset, in_file ? section.size : 0};
}

Range program_headers(const Header& header, std::uint64_t extra = 0) {
  return {header.segments_offset, (header.segment_count + extra) * header.segment_size};
}

bool is_movable(const Image& image, const Section& section) {
  return (section.flags & SHF_ALLOC) != 0 && section.align <= table_align &&
         (is_among(loader_sections, section.type) ||
          is_among(movable_names, image.name_of(section)));
}

/// Everything that overlaps `wanted`, with whole sections and whole pointer segments.
Range widen_to_occupants(const Image& image, Range wanted) {
  std::vector<Range> occupants;
  for (const Section& section : image.sections) occupants.push_back(range_of(section));
  for (const Segment& segment : image.segments) {
    if (is_among(pointer_segments, segment.type)) occupants.push_back(range_of(segment));
  }
  std::ranges::sort(occupants, {}, &Range::offset);
  Range found{wanted.end(), 0};
  for (const Range& occupant : occupants) {
    if (!occupant.overlaps(wanted) && !occupant.overlaps(found)) continue;
    if (found.size == 0) found.offset = occupant.offset;
    found.size = std::max(found.end(), occupant.end()) - found.offset;
  }
  return found;
}

/// What has to move for one more program header to fit; nothing if it cannot.
std::optional<Range> range_to_vacate(const Image& image) {
  const Range table = program_headers(image.header);
  const Range wanted{table.end(), image.header.segment_size};
  const Range crowd = widen_to_occupants(image, wanted);
  const bool stays_loaded = std::ranges::any_of(image.segments, [&](const Segment& load) {
    return load.type == PT_LOAD && range_of(load).holds(table.offset) &&
           range_of(load).end() >= std::max(wanted.end(), crowd.end());
  });
  const bool all_can_move = std::ranges::all_of(image.sections, [&](const Section& section) {
    return !range_of(section).overlaps(crowd) || is_movable(image, section);
  });
  const Range section_headers{image.header.sections_offset,
                              image.sections.size() * image.header.section_size};
  if (image.sections.empty() || !stays_loaded || !all_can_move || crowd.overlaps(table) ||
      section_headers.overlaps(wanted)) {
    return std::nullopt;
  }
  return crowd;
}

/// The segment at the end of the file, and the moves into it.
class Tail {
 public:
  Tail(Image& image, Patch& patch) : image_(image), patch_(patch) {
    for (const Segment& load : image_.segments) {
      if (load.type == PT_LOAD) note_load(load);
    }
    if (const Segment* last = extensible_segment()) {
      index_ = last - image_.segments.data();
      bias_ = last->address - last->offset;
    } else if (const auto crowd = range_to_vacate(image_)) {
      add_segment(crowd->size > 0 ? table_align : image_.target().word, crowd->offset);
      if (crowd->size > 0) move(*crowd, {});
    } else {
      add_segment_with_headers();
    }
  }

  /// Moves a stretch here, with `more` behind it. Its alignment is kept.
  void move(Range old, std::string_view more) {
    const std::uint64_t old_address = address_of(old.offset);
    patch_.append_zeros((old.offset - patch_.size()) % table_align);
    const std::uint64_t shift = patch_.size() - old.offset;
    patch_.append_copy(old.offset, old.size);
    patch_.append(std::string(more));
    patch_.zero(old.offset, old.size);

    const auto follow = [&](auto& record) {
      if (range_of(record).end() == old.end()) record.size += more.size();
      record.offset += shift;
      record.address = record.offset + bias_;
    };
    for (Section& section : image_.sections) {
      if (range_of(section).overlaps(old)) follow(section);
    }
    for (Segment& segment : image_.segments) {
      if (!is_among(pointer_segments, segment.type) || !range_of(segment).overlaps(old)) continue;
      follow(segment);
      segment.physical = segment.address;
      segment.memory_size = segment.size;
      // The loader writes to the dynamic section.
      if (segment.type == PT_DYNAMIC) load().flags |= PF_W;
    }
    for (auto& [tag, value] : image_.dynamic) {
      if (is_among(loader_tags, tag) && Range{old_address, old.size}.holds(value)) {
        value = value - old_address + old.offset + shift + bias_;
      }
    }
    load().size = load().memory_size = patch_.size() - load().offset;
  }

 private:
  Segment& load() { return image_.segments[index_]; }

  void note_load(const Segment& load) {
    if (!fits(load.address, load.memory_size, max_address) || load.size > load.memory_size ||
        load.align > max_padding || (load.align != 0 && !std::has_single_bit(load.align))) {
      throw malformed(image_.file, "a segment has an impossible size or alignment");
    }
    memory_end_ = std::max(memory_end_, load.address + load.memory_size);
    align_ = std::max(align_, load.align);
    index_ = &load - image_.segments.data() + 1;
  }

  /// The tail of an earlier rewrite, if it is still the end of the file.
  const Segment* extensible_segment() const {
    const Segment& last = image_.segments[index_ - 1];
    const bool extensible = range_of(last).end() == patch_.size() && (last.flags & PF_X) == 0 &&
                            last.address + last.size == memory_end_ && last.offset > 0;
    return extensible ? &last : nullptr;
  }

  std::uint64_t address_of(std::uint64_t offset) const {
    for (const Segment& load : image_.segments) {
      if (load.type == PT_LOAD && range_of(load).holds(offset)) {
        return load.address + offset - load.offset;
      }
    }
    throw malformed(image_.file, "one of its tables is not loaded");
  }

  /// Starts the segment at the next offset that equals `phase` modulo `unit`. Offset and address
  /// agree modulo the largest alignment, not just the page size: glibc before 2.35 insists.
  void add_segment(std::uint64_t unit, std::uint64_t phase) {
    if (image_.segments.size() + 1 >= PN_XNUM) {
      throw cannot_rewrite(image_.file, "it has too many segments");
    }
    patch_.append_zeros((phase - patch_.size()) % unit);
    const std::uint64_t offset = patch_.size();
    const std::uint64_t address = align_up(memory_end_, align_) + offset % align_;
    bias_ = address - offset;
    image_.segments.insert(image_.segments.begin() + static_cast<std::ptrdiff_t>(index_),
                           {PT_LOAD, PF_R, offset, address, address, 0, 0, align_});
    resize_headers();
  }

  void add_segment_with_headers() {
    if (image_.segment(PT_INTERP) || image_.header.type == ET_EXEC) pad_to_first_bias();
    // On a page of their own, or glibc may look for them in the zeroed end of another segment.
    add_segment(std::min(align_, largest_page), 0);
    image_.header.segments_offset = load().offset;
    load().size = load().memory_size = program_headers(image_.header).size;
    patch_.append_zeros(load().size);
    for (Segment& segment : image_.segments) {
      if (segment.type != PT_PHDR) continue;
      segment.offset = load().offset;
      segment.address = segment.physical = load().address;
    }
  }

  /// Linux before 5.18 takes a program's headers to be as far from its first segment in memory as
  /// they are in the file.
  void pad_to_first_bias() {
    const Segment& first = *image_.segment(PT_LOAD);
    const std::uint64_t bias = first.address - first.offset;
    const std::uint64_t offset = align_up(std::max(patch_.size(), memory_end_ - bias), align_);
    if (bias % align_ != 0 || offset - patch_.size() > max_padding) {
      throw cannot_rewrite(image_.file, "there is no place for its program headers");
    }
    patch_.append_zeros(offset - patch_.size());
    memory_end_ = offset + bias;
  }

  void resize_headers() {
    image_.header.segment_count = image_.segments.size();
    for (Segment& segment : image_.segments) {
      if (segment.type != PT_PHDR) continue;
      segment.size = segment.memory_size = program_headers(image_.header).size;
    }
  }

  Image& image_;
  Patch& patch_;
  std::uint64_t memory_end_ = 0;
  std::uint64_t align_ = smallest_page;
  std::size_t index_ = 0;   ///< Of the segment.
  std::uint64_t bias_ = 0;  ///< Its address less its offset.
};

/// Sections and segments that disagree with the loader's view would be left pointing at zeros.
void require_exact(const Image& image, Range table, std::string_view what) {
  const Range occupied = widen_to_occupants(image, table);
  if (occupied.size == 0 || (occupied.offset == table.offset && occupied.size == table.size))
    return;
  throw cannot_rewrite(image.file, fmt::format("its headers disagree about its {}", what));
}

Range dynamic_table(const Image& image) {
  const Segment& segment = *image.segment(PT_DYNAMIC);
  return image.mapped(segment.address, segment.size);
}

std::uint64_t missing_dynamic_room(const Image& image) {
  const std::uint64_t needed = (image.dynamic.size() + 1) * 2 * image.target().word;
  return needed - std::min(needed, dynamic_table(image).size);
}

void grow_tables(Image& image, std::string_view added_strings, Patch& patch) {
  const std::uint64_t missing = missing_dynamic_room(image);
  if (added_strings.empty() && missing == 0) return;
  require_exact(image, dynamic_strings(image), "dynamic strings");
  if (missing > 0) require_exact(image, dynamic_table(image), "dynamic section");
  Tail tail(image, patch);
  if (missing > 0) tail.move(dynamic_table(image), std::string(missing, '\0'));
  tail.move(dynamic_strings(image), added_strings);
  for (auto& [tag, value] : image.dynamic) {
    if (tag == DT_STRSZ) value += added_strings.size();
  }
}

template <typename Record>
std::string encode_all(const std::vector<Record>& records, const Target& target) {
  std::string bytes;
  for (const Record& record : records) bytes += encode(record, target);
  return bytes;
}

}  // namespace

Error cannot_rewrite(const Source& file, std::string_view reason) {
  return Error("cannot rewrite {} safely: {}", file.name(), reason)
      .fix("link it again without editing it afterwards, or leave it out with --exclude");
}

void write_tables(Image image, std::string_view added_strings, Patch& patch) {
  grow_tables(image, added_strings, patch);
  const Range dynamic = dynamic_table(image);
  patch.zero(dynamic.offset, dynamic.size);
  patch.overwrite(dynamic.offset, encode_all(image.dynamic, image.target()));
  patch.overwrite(image.header.sections_offset, encode_all(image.sections, image.target()));
  patch.overwrite(image.header.segments_offset, encode_all(image.segments, image.target()));
  patch.overwrite(identification_size, encode(image.header));
}

}  // namespace felloe::elf
