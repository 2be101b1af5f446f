#pragma once

#include <span>

#include "base/file.hpp"
#include "base/text.hpp"

namespace felloe {

/// A thread of another process, which waits in a system call. Each member throws an Error if the
/// process may not be looked into. A bad address, or a thread that has died, gives an empty answer.
class Tracee {
 public:
  explicit Tracee(pid_t thread) : thread_(thread) {}

  /// False unless all of `bytes` were there.
  bool read(std::uint64_t address, std::span<std::byte> bytes) const;
  void write(std::uint64_t address, std::span<std::byte> bytes) const;
  std::uint64_t word(std::uint64_t address) const;
  std::string text(std::uint64_t address) const;
  /// The texts of a list such as argv.
  Strings texts(std::uint64_t address) const;

  /// `name` as the `…at` calls take it, made absolute and without "." or doubled slashes. Empty if
  /// it is no file's, as with a pipe.
  std::string path(int folder, std::string_view name) const;
  Strings command_line() const;
  /// The first word of that, without its folder.
  std::string program_name() const;

 private:
  std::string link(std::string_view name) const;
  std::string past_kernel_links(std::string path) const;

  pid_t thread_;
};

}  // namespace felloe
