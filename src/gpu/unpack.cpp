#include "gpu/unpack.hpp"

#include <zlib.h>
#include <zstd.h>

#include <memory>

#include "base/bytes.hpp"
#include "base/error.hpp"

namespace felloe::gpu {
namespace {

struct Step {
  std::size_t read = 0;
  std::size_t written = 0;
  bool finished = false;
};

template <typename Decode>
std::uint64_t pump(Source& bytes, std::uint64_t offset, const ByteSink& sink, Decode decode) {
  std::string input;
  std::string output(128 * kib, '\0');
  for (Step step; !step.finished; offset += step.read) {
    input.erase(0, step.read);
    if (input.empty()) input = bytes.read(offset, std::min(32 * kib, bytes.size() - offset));
    step = decode(input, output);
    if (step.read == 0 && step.written == 0 && !step.finished) {
      throw Error("a compressed stream is cut short");
    }
    sink({output.data(), step.written});
  }
  return offset;
}

std::uint64_t unpack_zstd(Source& bytes, std::uint64_t offset, const ByteSink& sink) {
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                     ZSTD_freeDCtx);
  return pump(bytes, offset, sink, [&](std::string& input, std::string& output) {
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{output.data(), output.size(), 0};
    const std::size_t left = ZSTD_decompressStream(context.get(), &to, &from);
    if (ZSTD_isError(left) != 0) throw Error("zstd says: {}", ZSTD_getErrorName(left));
    return Step{from.pos, to.pos, left == 0};
  });
}

std::uint64_t unpack_zlib(Source& bytes, std::uint64_t offset, const ByteSink& sink) {
  z_stream stream{};
  if (inflateInit(&stream) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> closer(&stream, inflateEnd);
  return pump(bytes, offset, sink, [&](std::string& input, std::string& output) {
    stream.next_in = reinterpret_cast<Bytef*>(input.data());
    stream.avail_in = input.size();
    stream.next_out = reinterpret_cast<Bytef*>(output.data());
    stream.avail_out = output.size();
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
      throw Error("zlib says: {}", zError(status));
    }
    return Step{input.size() - stream.avail_in, output.size() - stream.avail_out,
                status == Z_STREAM_END};
  });
}

}  // namespace

std::uint64_t unpack(Codec codec, Source& bytes, std::uint64_t offset, const ByteSink& sink) {
  return codec == Codec::zstd ? unpack_zstd(bytes, offset, sink) : unpack_zlib(bytes, offset, sink);
}

}  // namespace felloe::gpu
