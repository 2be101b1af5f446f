#pragma once

#include "metrics/history.hpp"
#include "report/run_summary.hpp"

namespace felloe::report {

/// Finds what led up to a run's figures, in the history that the run used.
class Trends {
 public:
  explicit Trends(const engine::RunRecord& run);

  /// The last values of the figure's series, the oldest first, ending in the figure itself. If the
  /// history cannot be read, there is only that.
  metrics::Observations up_to(const Figure& figure, std::size_t most);

 private:
  const engine::RunRecord& run_;
  fs::path folder_;
  std::map<std::string, metrics::History> by_job_;
};

}  // namespace felloe::report
