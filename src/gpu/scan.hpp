#pragma once

#include <optional>

#include "base/source.hpp"
#include "gpu/code.hpp"

namespace felloe::gpu {

/// The device code in a library, program, object or `ar` archive, or in a loose fat binary, bundle,
/// cubin, code object or SPIR-V module. Nothing for a file of any other kind. Throws an Error if it
/// is damaged.
std::optional<Containers> scan(Source& file);

}  // namespace felloe::gpu
