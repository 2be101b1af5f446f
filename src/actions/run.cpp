#include "actions/action.hpp"

namespace felloe::actions {
namespace {

class Run final : public Action {
 public:
  explicit Run(Context& context) : context_(context) {}

  Ingredients prepare() override { return {.programs = programs_of(context_.job->settings())}; }

  Product run() override {
    context_.require("the script", surroundings());
    return {};
  }

  std::vector<Command> commands() const override { return {surroundings()}; }
  Command surroundings() const override { return context_.script(context_.settings.string()); }

 private:
  Context& context_;
};

}  // namespace

std::unique_ptr<Action> make_run(Context& context) { return std::make_unique<Run>(context); }

}  // namespace felloe::actions
