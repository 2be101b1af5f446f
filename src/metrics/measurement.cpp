#include "metrics/measurement.hpp"

#include <array>
#include <cmath>

#include "base/error.hpp"
#include "base/number.hpp"

namespace felloe::metrics {
namespace {

constexpr auto verdict_names =
    std::to_array<std::string_view>({"passed", "slow", "failed", "accepted"});

/// A value that lies just on its limit passes, however the limit was rounded.
bool exceeds(double distance, double target, double tolerance) {
  constexpr double rounding = 1e-12;
  return distance > std::abs(target) * (tolerance + rounding);
}

std::optional<double> number_from(const Value& value) {
  return value.is_null() ? std::nullopt : std::optional(value.real());
}

template <typename Number>
Value or_null(std::optional<Number> number) {
  return number ? Value(*number) : Value();
}

}  // namespace

std::string_view Measurement::verdict_name() const {
  return verdict_names.at(static_cast<std::size_t>(verdict));
}

double Measurement::limit(double target) const {
  return target + std::abs(target) * (better == "higher" ? -tolerance : tolerance);
}

bool Measurement::misses(std::optional<double> target) const {
  return value && target &&
         exceeds(better == "higher" ? *target - *value : *value - *target, *target, tolerance);
}

bool Measurement::has_left_baseline() const {
  return value && baseline && exceeds(std::abs(*value - *baseline), *baseline, tolerance);
}

std::string Measurement::with_unit(std::optional<double> number) const {
  return number ? format_number(*number) + (unit.empty() ? "" : " " + unit) : "";
}

std::string Measurement::change_from(std::optional<double> target) const {
  if (!value || !target || *target == 0) return {};
  return fmt::format("{:+.1f}%", 100 * (*value - *target) / std::abs(*target));
}

void describe(const Measurement& measurement, Value& table) {
  table.set("value", or_null(measurement.value));
  table.set("unit", measurement.unit);
  table.set("verdict", measurement.verdict_name());
  table.set("better", measurement.better.empty() ? Value() : Value(measurement.better));
  table.set("samples", Value::List(measurement.samples.begin(), measurement.samples.end()));
  table.set("reference", or_null(measurement.reference));
  table.set("baseline", or_null(measurement.baseline));
  table.set("baseline_count", or_null(measurement.baseline_count));
  table.set("tolerance", measurement.tolerance);
  table.set("hardware", measurement.hardware);
}

Measurement measurement_from(std::string metric, const Value& table) {
  const auto* verdict = std::ranges::find(verdict_names, table["verdict"].string());
  if (verdict == verdict_names.end()) {
    throw Error("unknown verdict '{}'", table["verdict"].string());
  }
  Measurement measurement{
      .metric = std::move(metric),
      .unit = table["unit"].string(),
      .better = table["better"].string_or(""),
      .hardware = table["hardware"].string(),
      .verdict = static_cast<Measurement::Verdict>(verdict - verdict_names.begin()),
      .value = number_from(table["value"]),
      .samples = collect<std::vector<double>>(table["samples"].items(), &Value::real),
      .tolerance = table["tolerance"].real(),
      .reference = number_from(table["reference"]),
      .baseline = number_from(table["baseline"])};
  if (const Value& count = table["baseline_count"]; !count.is_null()) {
    measurement.baseline_count = count.integer();
  }
  return measurement;
}

Value to_value(const Measurements& measurements) {
  Value metrics;
  for (const Measurement& measurement : measurements) {
    Value table;
    describe(measurement, table);
    metrics.set(measurement.metric, std::move(table));
  }
  return metrics;
}

Measurements measurements_from(const Value& metrics) {
  return collect<Measurements>(metrics.members(), [](const Member& member) {
    return measurement_from(member.name, member.value);
  });
}

}  // namespace felloe::metrics
