#include "wheel/members.hpp"

#include "wheel/wheel.hpp"
#include "zip/member.hpp"

namespace felloe::wheel {

void stream_members(const fs::path& wheel,
                    const std::function<ByteSink(const std::string&)>& open) {
  const Wheel input(wheel);
  for (const zip::Entry& entry : input.archive().entries()) {
    if (entry.is_folder()) continue;
    if (const ByteSink sink = open(entry.name)) {
      zip::MemberSource(input.archive(), entry).stream_verified(sink);
    }
  }
}

}  // namespace felloe::wheel
