// Where a job's torch comes from: the usual index if that has it for the job's toolkit, and
// otherwise PyTorch's index for that toolkit.
#pragma once

#include "actions/compile/venv.hpp"
#include "actions/wheel/wheel_spec.hpp"

namespace felloe::actions {

/// Adds to the key an address of PyTorch's index that the job's keys do not show.
void prepare_torch_source(const Context& context, const WheelSpec& spec, ActionInputs& inputs);

/// Tells the prepared `venv` where to take torch from. Throws an Error if there is none that fits.
void choose_torch_source(Context& context, const WheelSpec& spec, Venv& venv);

/// The same Error before the job has started, as far as can be told then.
void require_torch_to_exist(Context& context, const WheelSpec& spec);

}  // namespace felloe::actions
