#pragma once

#include "base/cgroup.hpp"
