#include "base/system.hpp"

#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>

#include "base/cgroup.hpp"
#include "base/file.hpp"
#include "base/text.hpp"

namespace felloe {
namespace {

utsname kernel_names() {
  utsname names{};
  ::uname(&names);
  return names;
}

}  // namespace

std::string host_name() { return kernel_names().nodename; }
std::string machine_name() { return kernel_names().machine; }

std::string libc_version() {
  std::array<char, 64> text{};
  ::confstr(_CS_GNU_LIBC_VERSION, text.data(), text.size());
  return text.data();
}

std::string os_release(std::string_view field) {
  const std::string text = read_file_if_exists("/etc/os-release").value_or("");
  for (const std::string_view line : lines(text)) {
    const auto pair = split_once(line, '=');
    if (pair && pair->first == field) return replace_all(pair->second, "\"", "");
  }
  return {};
}

std::uint64_t physical_memory() {
  const auto all = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES)) * ::sysconf(_SC_PAGESIZE);
  return std::min<std::uint64_t>(all, Cgroups::own().memory_limit().value_or(all));
}

mode_t current_umask() {
  const std::string status = read_file_if_exists("/proc/self/status").value_or("");
  for (const std::string_view line : lines(status)) {
    if (line.starts_with("Umask:")) return std::stoul(words(line).at(1), nullptr, 8);
  }
  // umask() tells the mask only by replacing it.
  const mode_t mask = ::umask(usual_umask);
  ::umask(mask);
  return mask;
}

}  // namespace felloe
