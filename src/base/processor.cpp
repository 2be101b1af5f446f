#include "base/processor.hpp"

#include "base/file.hpp"
#include "base/system.hpp"
#include "base/text.hpp"

namespace felloe {
namespace {

std::string read_processor_name() {
  // The kernel takes its time over each processor, and the first one is enough.
  std::string text(4096, '\0');
  const auto file = File::open_if_exists("/proc/cpuinfo");
  text.resize(file ? file->read_at(0, text) : 0);
  const auto field = [&](std::string_view name) {
    for (const std::string_view line : lines(text)) {
      const auto pair = split_once(line, ':');
      if (pair && trim(pair->first) == name) return join(words(pair->second), " ");
    }
    return std::string();
  };
  for (const char* name : {"model name", "cpu"}) {
    if (std::string model = field(name); !model.empty()) return model;
  }
  // Arm's have only numbers.
  return std::string(
      trim(fmt::format("{} {} {}", machine_name(), field("CPU implementer"), field("CPU part"))));
}

}  // namespace

const std::string& processor_name() {
  static const std::string name = read_processor_name();
  return name;
}

}  // namespace felloe
