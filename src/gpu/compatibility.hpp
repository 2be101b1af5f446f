// Whether device code runs on a GPU, by its vendor's published rules.
#pragma once

#include "gpu/architectures.hpp"

namespace felloe::gpu {

enum class Runs { yes, jit, partly, no, unknown };

std::string_view runs_name(Runs runs);

struct Verdict {
  Runs runs = Runs::no;
  std::string reason;
  std::string driver;  ///< The least that the code itself asks for; empty if it does not tell.
};

/// Each container is judged on its own: the union of a file's architectures would hide the kernels
/// that lack one.
Verdict runs_on(const Containers& containers, const Arch& gpu);

}  // namespace felloe::gpu
