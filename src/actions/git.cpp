#include "actions/action.hpp"
#include "pipeline/validate.hpp"

namespace felloe::actions {

std::unique_ptr<Action> make_git(Context& /*context*/) { throw pipeline::not_built("'git'"); }

}  // namespace felloe::actions
