#pragma once

#include "base/source.hpp"

namespace felloe::gpu {

enum class Codec { zlib, zstd };

/// Streams out the one compressed stream that starts at `offset`, and returns where it ends. Throws
/// an Error if it is damaged or cut short.
std::uint64_t unpack(Codec codec, Source& bytes, std::uint64_t offset, const ByteSink& sink);

}  // namespace felloe::gpu
