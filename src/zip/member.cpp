#include "zip/member.hpp"

#include <isa-l/igzip_lib.h>
#include <libdeflate.h>

#include <algorithm>
#include <array>

#include "base/stop.hpp"

namespace felloe::zip {
namespace {

constexpr std::uint64_t block_size = 256 * kib;
constexpr std::uint64_t input_size = 128 * kib;
constexpr std::uint64_t max_checkpoints = 64;  // Of 87 KB each.

void require_readable(const Entry& entry) {
  if ((entry.flags & encrypted_flag) != 0) {
    throw Error("{} is encrypted", entry.name).rule("zip-method").fix("pack it without a password");
  }
  if (entry.method != Method::stored && entry.method != Method::deflated) {
    throw Error("{} is compressed with method {}, which installers need not know", entry.name,
                static_cast<int>(entry.method))
        .rule("zip-method")
        .fix("pack the wheel with deflate");
  }
  if (entry.method == Method::stored && entry.size != entry.compressed_size) {
    throw damaged(entry.name, "it is stored, but its two sizes differ");
  }
}

}  // namespace

/// ISA-L keeps its window inside its state, so a plain copy of this is a checkpoint.
struct MemberSource::Inflater {
  inflate_state state;
  std::uint64_t loaded;  ///< Compressed bytes read, of which `state.avail_in` are still unused.
  std::uint64_t produced;

  void restart() {
    isal_inflate_init(&state);
    loaded = produced = 0;
  }

  void drop_input() { loaded -= std::exchange(state.avail_in, 0); }
};

MemberSource::MemberSource(const Archive& archive, const Entry& entry)
    : Source(entry.name, entry.size),
      file_(archive.file()),
      entry_(entry),
      data_offset_(archive.data_offset(entry)),
      spacing_(align_up(std::max(mib, entry.size / max_checkpoints), block_size)) {
  require_readable(entry);
}

MemberSource::~MemberSource() = default;

void MemberSource::stream_verified(const ByteSink& sink) {
  std::uint64_t offset = 0;
  do {  // An empty member has a stream and a CRC too.
    load_block(offset);
    sink(block_);
    offset += block_.size();
  } while (offset < size());
}

void MemberSource::fetch(std::uint64_t offset, std::span<char> buffer) {
  while (!buffer.empty()) {
    load_block(align_down(offset, block_size));
    const std::size_t count = block_.copy(buffer.data(), buffer.size(), offset - block_offset_);
    buffer = buffer.subspan(count);
    offset += count;
  }
}

void MemberSource::load_block(std::uint64_t offset) {
  if (offset == block_offset_ && !block_.empty()) return;
  if (entry_.method == Method::stored) {
    throw_if_interrupted();
    block_offset_ = offset;
    block_.resize(std::min(block_size, size() - offset));
    file_.read_at(data_offset_ + offset, block_);
    add_to_crc();
    return;
  }
  seek_towards(offset);
  do {
    inflate_block();
  } while (block_offset_ < offset);
}

void MemberSource::seek_towards(std::uint64_t offset) {
  if (!inflater_) {
    inflater_ = std::make_unique_for_overwrite<Inflater>();
    inflater_->restart();
  }
  const std::size_t passed = std::min<std::size_t>(offset / spacing_, checkpoints_.size());
  if (passed * spacing_ <= inflater_->produced && inflater_->produced <= offset) return;
  if (passed == 0) {
    inflater_->restart();
  } else {
    *inflater_ = *checkpoints_[passed - 1];
  }
}

void MemberSource::inflate_block() {
  throw_if_interrupted();
  if (inflater_->produced == (checkpoints_.size() + 1) * spacing_) {
    checkpoints_.push_back(std::make_unique<Inflater>(*inflater_));
    checkpoints_.back()->drop_input();
  }
  block_offset_ = inflater_->produced;
  block_.resize(std::min(block_size, size() - block_offset_));
  if (inflate(block_) < block_.size()) throw damaged(name(), "it is shorter than its stated size");
  if (inflater_->produced == size()) require_stream_end();
  add_to_crc();
}

/// Fills `buffer`, unless the stream or the input ends first.
std::size_t MemberSource::inflate(std::span<char> buffer) {
  auto& [state, loaded, produced] = *inflater_;
  state.next_out = reinterpret_cast<std::uint8_t*>(buffer.data());
  state.avail_out = buffer.size();
  while (state.avail_out > 0 && state.block_state != ISAL_BLOCK_FINISH) {
    if (state.avail_in == 0 && loaded < entry_.compressed_size) {
      input_.resize(std::min(input_size, entry_.compressed_size - loaded));
      file_.read_at(data_offset_ + loaded, input_);
      loaded += input_.size();
      state.next_in = reinterpret_cast<std::uint8_t*>(input_.data());
      state.avail_in = input_.size();
    }
    const std::pair before(state.avail_in, state.avail_out);
    if (isal_inflate(&state) != ISAL_DECOMP_OK) throw damaged(name(), "it does not inflate");
    if (before == std::pair(state.avail_in, state.avail_out)) break;
  }
  produced += buffer.size() - state.avail_out;
  return buffer.size() - state.avail_out;
}

void MemberSource::require_stream_end() {
  std::array<char, 1> more{};
  if (inflate(more) > 0) throw damaged(name(), "it is longer than its stated size");
  const inflate_state& state = inflater_->state;
  const std::uint64_t used = inflater_->loaded - state.avail_in - state.read_in_length / 8;
  if (state.block_state != ISAL_BLOCK_FINISH || used != entry_.compressed_size) {
    throw damaged(name(), "its deflate stream does not end where its compressed size says");
  }
}

void MemberSource::add_to_crc() {
  if (block_offset_ != crc_covers_) return;
  crc_ = libdeflate_crc32(crc_, block_.data(), block_.size());
  crc_covers_ += block_.size();
  if (crc_covers_ == size() && crc_ != entry_.crc) {
    throw damaged(name(), fmt::format("its CRC is {:08x}, not {:08x}", crc_, entry_.crc));
  }
}

std::string read_member(const Archive& archive, const Entry& entry) {
  std::string bytes;
  bytes.reserve(std::min(entry.size, 64 * mib));
  MemberSource(archive, entry).stream_verified([&](std::string_view piece) { bytes += piece; });
  return bytes;
}

}  // namespace felloe::zip
