#pragma once

#include "base/utility.hpp"

namespace felloe {

/// This machine's model of processor: "AMD EPYC 7763 64-Core Processor".
const std::string& processor_name();

}  // namespace felloe
