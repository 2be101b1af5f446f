#include "base/process/realpath.hpp"

#include <sys/syscall.h>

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
  if (call.number != readlink_call || call.arguments[size_argument] != usual_size - 1) return;
  const std::uint64_t buffer = call.arguments[size_argument - 1];
  if (!is_compiler(call.thread, buffer)) return;
  const Tracee tracee(call.thread);
  BufferHead head;
  const auto bytes = std::as_writable_bytes(std::span(&head, 1));
  if (!tracee.read(buffer - sizeof head, bytes) || head != BufferHead{buffer, usual_size}) return;
  head.size = least_size;
  tracee.write(buffer - sizeof head, bytes);
}

bool RealpathShortcut::is_compiler(pid_t thread, std::uint64_t stack_address) {
  constexpr std::size_t most_remembered = 4096;
  if (is_compiler_.size() > most_remembered) is_compiler_.clear();
  const auto [known, is_new] = is_compiler_.try_emplace({thread, stack_address});
  if (is_new) known->second = is_one_of(Tracee(thread).program_name(), {"cc1", "cc1plus", "f951"});
  return known->second;
}

}  // namespace felloe
