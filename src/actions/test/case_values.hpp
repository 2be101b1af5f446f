// $FELLOE_VALUES in a test job. Each case writes to a file of its own and keeps its values in its
// result. The job's values are those on which the cases do not disagree.
#pragma once

#include "actions/action.hpp"
#include "actions/test/case_result.hpp"

namespace felloe::actions {

/// Reads and removes a case's file. Null if it has no values.
Value take_values(const Context& context, const fs::path& file);

/// Writes the job's own file, and warns of each name that has several values.
void merge_values(Context& context, const CaseResults& results);

}  // namespace felloe::actions
