// The parts that schema.cpp puts together, and the words that they are written in.
#pragma once

#include "pipeline/schema.hpp"

namespace felloe::pipeline {

using Keys = std::vector<Key>;

inline Key late(Key key) {
  key.late = true;
  for (Key& member : key.members) member = late(std::move(member));
  return key;
}

inline Key map_of(std::string_view name, std::string_view help, Key values) {
  return {name, Type::map, help, {std::move(values)}};
}

inline Keys operator+(Keys a, const Keys& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

/// Of the actions that build from a private copy.
Keys build_keys();
Keys git_keys();
Keys fetch_keys();
Keys wheel_keys();
Keys image_keys();
Keys test_keys();

Keys gpu_keys();
Keys container_keys();
Keys slurm_keys();

}  // namespace felloe::pipeline
