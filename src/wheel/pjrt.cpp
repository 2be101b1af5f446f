#include "wheel/pjrt.hpp"

#include "elf/dynamic.hpp"

namespace felloe::wheel {

bool exports_pjrt_api(Source& file) {
  if (!elf::has_magic(file)) return false;
  const elf::Image image = elf::read_image(file);
  bool found = false;
  elf::visit_by_name(image, elf::dynamic_symbols(image),
                     [&](std::string_view name, const elf::Symbol& symbol) {
                       found |= symbol.defined && name == "GetPjrtApi";
                     });
  return found;
}

}  // namespace felloe::wheel
