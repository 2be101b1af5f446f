// The files in a wheel, for callers that need nothing else from it.
#pragma once

#include <functional>
#include <string>

#include "base/file.hpp"
#include "base/text.hpp"

namespace felloe::wheel {

/// In the order of the archive, without folder entries.
Strings member_names(const fs::path& wheel);

/// Calls `open` with each of those names, and streams the member's bytes to the sink that it
/// returns. An empty sink skips the member.
void stream_members(const fs::path& wheel, const std::function<ByteSink(const std::string&)>& open);

}  // namespace felloe::wheel
