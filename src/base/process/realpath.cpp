#include "base/process/realpath.hpp"

#include <sys/syscall.h>

#include "base/bytes.hpp"
#include "base/process/tracee.hpp"

namespace felloe {
namespace {

/// The head of glibc's `scratch_buffer`, which realpath has used since 2.33. While the buffer is on
/// the stack, it follows at once.
struct BufferHead {
  std::uint64_t data = 0;
  std::uint64_t size = 0;

  bool operator==(const BufferHead&) const = default;
};

/// realpath asks for one byte less than these.
constexpr std::uint64_t usual_size = 1024;
constexpr std::uint32_t least_size = 2;

/// The call behind glibc's readlink, and the place of its size among the arguments.
#ifdef SYS_readlink
constexpr int readlink_call = SYS_readlink;
constexpr int size_argument = 2;
#else
constexpr int readlink_call = SYS_readlinkat;
constexpr int size_argument = 3;
#endif

}  // namespace

Trap RealpathShortcut::trap() {
  return {.number = readlink_call, .argument = size_argument, .unless_equal = least_size - 1};
}

void RealpathShortcut::offer(const SystemCall& call) {
  if (call.number != readlink_call) return;
  const std::uint64_t buffer = call.arguments[size_argument - 1];
  const std::uint64_t size = call.arguments[size_argument] + 1;
  const Tracee tracee(call.thread);
  Walk& walk = walks_[call.thread];
  const bool is_first = size == usual_size;
  if (is_first) {
    // On another stack, it is another program under the same pid.
    if (buffer / mib != walk.first_buffer / mib) {
      walk.is_compilers = is_one_of(tracee.program_name(), {"cc1", "cc1plus", "f951"});
    }
    walk.first_buffer = buffer;
  }
  // A buffer that is still growing for one link must be left to do so.
  const bool has_moved_on = std::exchange(walk.last_size, size) == size;
  if (!walk.is_compilers || !(is_first || has_moved_on)) return;
  BufferHead head;
  const std::uint64_t address = walk.first_buffer - sizeof head;
  const auto bytes = std::as_writable_bytes(std::span(&head, 1));
  if (!tracee.read(address, bytes) || head != BufferHead{buffer, size}) return;
  head.size = walk.last_size = least_size;
  tracee.write(address, bytes);
}

}  // namespace felloe
