#include "base/process/tracee.hpp"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cerrno>
#include <climits>

#include "base/error.hpp"

namespace felloe {
namespace {

void require_access(ssize_t result) {
  if (result >= 0 || errno == EFAULT || errno == EIO || errno == ESRCH || errno == ENOENT) return;
  throw os_error(errno, "look into one of its processes");
}

bool transfer(decltype(::process_vm_readv)* move, pid_t thread, std::uint64_t address,
              std::span<std::byte> bytes) {
  const iovec here{bytes.data(), bytes.size()};
  const iovec there{std::bit_cast<void*>(static_cast<std::uintptr_t>(address)), bytes.size()};
  ssize_t count = move(thread, &here, 1, &there, 1, 0);
  // Before version 23, Docker offers only the slower way that seccomp_unotify(2) describes.
  if (count < 0 && errno == EPERM) {
    const std::string path = fmt::format("/proc/{}/mem", thread);
    const Descriptor memory(::open(path.c_str(), O_RDWR | O_CLOEXEC));
    const auto offset = static_cast<off_t>(address);
    const auto at_offset = move == ::process_vm_readv ? ::preadv : ::pwritev;
    count = memory ? at_offset(memory.get(), &here, 1, offset) : -1;
  }
  require_access(count);
  return count == std::ssize(bytes);
}

std::string tidied(std::string path) {
  for (const std::string_view idle : {"//", "/./"}) {
    for (std::size_t at = 0; (at = path.find(idle, at)) != std::string::npos;) {
      path.erase(at, idle.size() - 1);
    }
  }
  if (path.ends_with("/.")) path.pop_back();
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

/// Of a link in /proc, which may also lead to a pipe or to a file that has no name any more.
bool is_a_path(std::string_view target) {
  return target.starts_with('/') && !target.ends_with(" (deleted)");
}

}  // namespace

bool Tracee::read(std::uint64_t address, std::span<std::byte> bytes) const {
  return transfer(::process_vm_readv, thread_, address, bytes);
}

void Tracee::write(std::uint64_t address, std::span<std::byte> bytes) const {
  transfer(::process_vm_writev, thread_, address, bytes);
}

std::uint64_t Tracee::word(std::uint64_t address) const {
  std::uint64_t value = 0;
  read(address, std::as_writable_bytes(std::span(&value, 1)));
  return value;
}

std::string Tracee::text(std::uint64_t address) const {
  constexpr std::size_t smallest_page = 4096;
  std::string text;
  std::array<char, 256> buffer{};
  while (address != 0) {
    // The next page may not be mapped.
    const std::size_t count = std::min(buffer.size(), smallest_page - (address % smallest_page));
    if (!read(address, std::as_writable_bytes(std::span(buffer).first(count)))) return {};
    const std::string_view piece(buffer.data(), count);
    const std::size_t end = piece.find('\0');
    text += piece.substr(0, end);
    if (end != std::string_view::npos) break;
    address += count;
  }
  return text;
}

Strings Tracee::texts(std::uint64_t address) const {
  Strings all;
  for (std::uint64_t item = word(address); item != 0; item = word(address)) {
    all.push_back(text(item));
    address += sizeof item;
  }
  return all;
}

std::string Tracee::link(std::string_view name) const {
  std::string target(PATH_MAX, '\0');
  const ssize_t count =
      ::readlink(fmt::format("/proc/{}/{}", thread_, name).c_str(), target.data(), target.size());
  require_access(count);
  return target.substr(0, std::max<ssize_t>(count, 0));
}

std::string Tracee::path(int folder, std::string_view name) const {
  if (name.starts_with('/')) return past_kernel_links(tidied(std::string(name)));
  std::string base = link(folder == AT_FDCWD ? "cwd" : fmt::format("fd/{}", folder));
  return is_a_path(base) ? past_kernel_links(tidied(base.append("/").append(name))) : "";
}

/// A path through /proc/self/cwd, /proc/PID/root, /dev/fd/N and the like is an ordinary file's.
std::string Tracee::past_kernel_links(std::string path) const {
  if (path.starts_with("/dev/fd/")) path.replace(0, path.find("/fd/"), "/proc/self");
  if (!path.starts_with("/proc/")) return path;
  Strings parts = split(path.substr(1), '/');
  const std::size_t link_length = parts.size() > 2 && parts[2] == "fd" ? 4 : 3;
  if (parts.size() <= link_length || !is_one_of(parts[2], {"cwd", "root", "fd"})) return path;
  if (is_one_of(parts[1], {"self", "thread-self"})) parts[1] = std::to_string(thread_);
  const auto rest = parts.begin() + static_cast<std::ptrdiff_t>(link_length);
  std::error_code out_of_reach;  // Then the process cannot follow it either.
  const std::string base = fs::read_symlink("/" + join({parts.begin(), rest}, "/"), out_of_reach);
  if (!is_a_path(base)) return {};
  return past_kernel_links(tidied(base + "/" + join({rest, parts.end()}, "/")));
}

Strings Tracee::command_line() const {
  return split(read_file_if_exists(fmt::format("/proc/{}/cmdline", thread_)).value_or(""), '\0');
}

std::string Tracee::program_name() const {
  const Strings all = command_line();
  return std::string(all.empty() ? "" : file_name_of(all.front()));
}

}  // namespace felloe
