// Finding the scaling sweeps in a run: jobs that differ in one axis, and with it in their number of
// nodes or ranks.
#pragma once

#include "report/run_summary.hpp"

namespace felloe::report {

struct SweepPoint {
  const JobSummary* job;
  int nodes = 1;
  int ranks = 0;
  int size = 1;  ///< Nodes, or ranks in a sweep that keeps the nodes.
  /// Nothing for a job that did not succeed, or whose time is not known.
  std::optional<Duration> time;
  /// The sweep's metric, or else the time in seconds.
  std::optional<double> value;
  /// Against the sweep's first point with a value. Nothing if they did different work.
  std::optional<double> speedup;
  std::optional<double> efficiency;
};

struct Sweep {
  std::string step;
  std::string label;  ///< The values of the other axes: "gpu=rocm7".
  std::string unit;   ///< "nodes" or "ranks"
  /// How many cases all its points have in common; only these are timed, if there are any.
  std::size_t common_cases = 0;
  std::vector<SweepPoint> points;  ///< By size.
  bool is_weak = false;            ///< The problem grows with the size.
  /// In a sweep by a metric, the case and one of its measurements. Null in a sweep by time.
  const Figure* sample = nullptr;

  std::string_view kind() const { return is_weak ? "weak" : "strong"; }
  /// What the value would be multiplied by if the size grew by `factor`, and scaled perfectly.
  double ideal_change(double factor) const;
  /// A point's value with its unit, or why it has none.
  std::string value_text(const SweepPoint& point) const;
  /// Nodes, ranks, value, speed-up and efficiency, for a table.
  Strings figures(const SweepPoint& point) const;
};

/// The sweeps of one step stand together.
std::vector<Sweep> find_sweeps(const RunSummary& summary);

}  // namespace felloe::report
