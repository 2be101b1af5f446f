// One metric of one case: its value, and what that was judged against.
#pragma once

#include "base/value.hpp"

namespace felloe::metrics {

struct Measurement {
  enum class Verdict {
    passed,
    slow,
    failed,    ///< This metric or another one of its case could not be read.
    accepted,  ///< Only in the history: a deliberate change, at which the baseline starts afresh.
  };

  std::string metric;
  std::string unit;
  std::string better;  ///< "higher", "lower", or empty for a value that is only recorded.
  std::string hardware;
  Verdict verdict = Verdict::passed;
  std::optional<double> value;  ///< The median of the samples; nothing if one is missing.
  std::vector<double> samples;
  double tolerance = 0;  ///< As a fraction of the reference or the baseline.
  std::optional<double> reference;
  std::optional<double> baseline;
  /// How many earlier values the baseline is the median of; nothing if none was asked for.
  std::optional<std::size_t> baseline_count;

  std::string_view verdict_name() const;
  /// The worst value that `target` allows.
  double limit(double target) const;
  /// Whether the value is worse than that.
  bool misses(std::optional<double> target) const;
  /// Whether it is further from the baseline than the tolerance, for better or worse.
  bool has_left_baseline() const;
  bool lacks_baseline() const { return baseline_count == 0U; }

  /// "4100 z/s"; empty without a number.
  std::string with_unit(std::optional<double> number) const;
  /// How far the value is from `target`: "-18.0%". Empty if that has no meaning.
  std::string change_from(std::optional<double> target) const;
};

using Measurements = std::vector<Measurement>;

/// Adds its members to a table, all but the metric's name.
void describe(const Measurement& measurement, Value& table);
Measurement measurement_from(std::string metric, const Value& table);

/// The form of `Attempt::metrics`: a table by the metrics' names.
Value to_value(const Measurements& measurements);
Measurements measurements_from(const Value& metrics);

}  // namespace felloe::metrics
