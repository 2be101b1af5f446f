#include "worker/launcher/turn.hpp"

#include <fcntl.h>

#include <cerrno>

#include "base/process/stop.hpp"

namespace felloe::worker {
namespace {

bool lock_byte(const Descriptor& file, int byte, int command, short type = F_WRLCK) {
  struct flock range{.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
  return ::fcntl(file.get(), command, &range) == 0;
}

}  // namespace

Turn::Turn(fs::path slots_file, int slots) : slots_file_(std::move(slots_file)), slots_(slots) {
  take_slot();
}

void Turn::take_slot() {
  slot_ = Descriptor(::open(slots_file_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  // The byte behind the slots is a queue, so that only its first has to poll.
  if (!lock_byte(slot_, slots_, F_OFD_SETLKW)) return;
  for (int byte = 0; !lock_byte(slot_, byte, F_OFD_SETLK) && errno == EAGAIN;) {
    byte = (byte + 1) % slots_;
    if (byte == 0) pause_for(Duration(10));
  }
  lock_byte(slot_, slots_, F_OFD_SETLK, F_UNLCK);
}

void Turn::follow(const fs::path& lease) {
  if (auto taken = Lease::take(lease)) {
    lease_.emplace(std::move(*taken));
    return;
  }
  slot_ = Descriptor();
  const auto holder = [&] {
    const auto found = Lease::holder(lease);
    return found ? std::optional(found->process) : std::nullopt;
  };
  for (const auto first = holder(); first && holder() == first;) pause_for(Duration(50));
  take_slot();
}

}  // namespace felloe::worker
