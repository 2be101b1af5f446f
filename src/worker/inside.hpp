// felloe as the first process of a job's container; contained.hpp is the other end.
#pragma once

#include "actions/action.hpp"

namespace felloe::worker {

/// Does what the request in this file asks. Returns the exit status.
int serve_inside(const fs::path& request);

// What crosses between the two.
Value to_value(const gpu::Devices& devices);
actions::Ingredients ingredients_from(const Value& answer);
actions::Product product_from(const Value& answer);

}  // namespace felloe::worker
