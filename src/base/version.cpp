#include "base/version.hpp"

namespace felloe {

std::string_view version() { return FELLOE_VERSION; }

}  // namespace felloe
