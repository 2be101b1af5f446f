#include "actions/action.hpp"
#include "pipeline/validate.hpp"

namespace felloe::actions {

std::unique_ptr<Action> make_fetch(Context& /*context*/) { throw pipeline::not_built("'fetch'"); }

}  // namespace felloe::actions
