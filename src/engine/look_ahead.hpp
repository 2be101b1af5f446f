#pragma once

#include "engine/run_request.hpp"

namespace felloe::engine {

/// Asks the selected builds whether what they would install exists. Throws one Error that names
/// all for which it does not, with the [[exclude]] tables that rule them out.
void look_ahead(const RunRequest& request);

}  // namespace felloe::engine
