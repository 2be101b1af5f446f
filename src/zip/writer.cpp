#include "zip/writer.hpp"

#include <libdeflate.h>
#include <unistd.h>

#include <cerrno>
#include <memory>

namespace felloe::zip {
namespace {

constexpr std::size_t buffer_size = 128 * kib;

/// A member from the call of `deflate` until its last chunk is written.
struct Underway {
  Entry entry;
  Tap tap;
};

void require_size(const Entry& entry, std::uint64_t expected, std::uint64_t received) {
  if (received == expected) return;
  throw Error("{} should have {} bytes, but has {}", entry.name, expected, received);
}

}  // namespace

void Writer::deflate(Entry entry, const Producer& content, Tap tap) {
  entry.method = Method::deflated;
  entry.compressed_size = entry.crc = 0;
  const auto member = std::make_shared<Underway>(Underway{std::move(entry), std::move(tap)});
  const auto emit = [this, member](std::string_view bytes) {
    member->entry.compressed_size += bytes.size();
    member->tap.bytes(bytes);
    write(bytes);
  };
  std::string chunk;
  const auto submit = [&] {
    pool_.submit([this, emit, chunk = std::exchange(chunk, {})]() mutable {
      return [emit, bytes = deflate_chunk(std::exchange(chunk, {}), compression_)] { emit(bytes); };
    });
  };

  pool_.then([this, member] {
    member->entry.offset = position();
    write(local_header(member->entry));
  });
  std::uint64_t received = 0;
  content([&](std::string_view bytes) {
    member->entry.crc = libdeflate_crc32(member->entry.crc, bytes.data(), bytes.size());
    received += bytes.size();
    while (!bytes.empty()) {
      chunk.reserve(std::min(chunk_size, member->entry.size));
      const std::string_view part = bytes.substr(0, chunk_size - chunk.size());
      chunk += part;
      bytes.remove_prefix(part.size());
      if (chunk.size() == chunk_size) submit();
    }
  });
  require_size(member->entry, member->entry.size, received);
  if (!chunk.empty()) submit();
  pool_.then([this, member, emit] {
    emit(stream_end);
    flush();
    file_.write_at(member->entry.offset, local_header(member->entry));
    list(member->entry);
    member->tap.done(member->entry);
  });
}

void Writer::copy(Entry entry, const Producer& content) {
  drain();
  entry.offset = position();
  try {
    write(local_header(entry));
    const std::uint64_t start = position();
    content([&](std::string_view bytes) { write(bytes); });
    require_size(entry, entry.compressed_size, position() - start);
  } catch (...) {
    flushed_ = std::min(flushed_, entry.offset);
    buffer_.resize(entry.offset - flushed_);
    throw;
  }
  list(entry);
}

void Writer::finish() {
  drain();
  const std::uint64_t offset = position();
  for (const std::string& header : directory_) write(header);
  write(end_records(directory_.size(), offset, position() - offset));
  flush();
  // A copy that failed may have left bytes further on.
  if (::ftruncate(file_.descriptor(), static_cast<off_t>(flushed_)) != 0) {
    const int code = errno;
    throw os_error(code, "write " + file_.name());
  }
}

void Writer::write(std::string_view bytes) {
  if (buffer_.size() + bytes.size() > buffer_size) flush();
  if (bytes.size() < buffer_size) {
    buffer_ += bytes;
    return;
  }
  file_.write_at(flushed_, bytes);
  flushed_ += bytes.size();
}

void Writer::flush() {
  file_.write_at(flushed_, buffer_);
  flushed_ += buffer_.size();
  buffer_.clear();
}

void Writer::list(const Entry& entry) { directory_.push_back(central_header(entry)); }

}  // namespace felloe::zip
