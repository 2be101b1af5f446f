#include "actions/test/metrics.hpp"

namespace felloe::actions {

pipeline::Keys metric_keys() {
  return {{"repeat", pipeline::Type::count, "The runs of each case"}};
}

void check_metrics(const pipeline::Job&) {}

std::vector<HostFolder> history_folders(const Context&) { return {}; }

std::string metrics_remark(const CaseResults&) { return {}; }

int Meter::repeats() const { return static_cast<int>(context_.settings["repeat"].integer_or(1)); }

bool Meter::reads_output() const { return false; }

void Meter::judge(const std::string&, Attempt&, const Strings&) const {}

void Meter::record(const CaseResults&) const {}

}  // namespace felloe::actions
