// A card for each case that has metrics, with a small chart of each one's past.
#include <cmath>
#include <span>

#include "base/number.hpp"
#include "report/excerpt.hpp"
#include "report/html/html.hpp"
#include "report/trends.hpp"

namespace felloe::report::html {
namespace {

using metrics::Measurement;
using metrics::Observation;
using Figures = std::span<const Figure>;

constexpr std::size_t trend_length = 30;

/// Values from left to right, over a shade for what would be slow today.
class TrendChart {
 public:
  explicit TrendChart(const metrics::Observations& trend) : trend_(trend) {
    const Measurement& now = trend.back().measurement;
    auto numbers = collect<std::vector<double>>(
        trend, [](const Observation& one) { return one.measurement.value.value(); });
    for (const auto& target : {now.reference, now.baseline}) {
      if (!target) continue;
      const double limit = now.limit(*target);
      if (!limit_ || (limit > *limit_) == (now.better == "higher")) limit_ = limit;
    }
    if (limit_) numbers.push_back(*limit_);
    least_ = std::ranges::min(numbers);
    most_ = std::ranges::max(numbers);
  }

  Markup draw() const {
    const Measurement& now = trend_.back().measurement;
    Markup shapes = shade(now);
    std::string corners;
    Markup dots;
    for (const Observation& one : trend_) {
      const double across = x(&one - trend_.data());
      const double down = y(one.measurement.value.value());
      corners += fmt::format("{:.1f},{:.1f} ", across, down);
      dots +=
          markup(R"(<circle class="{}" cx="{:.1f}" cy="{:.1f}" r="{}"><title>{}</title></circle>)",
                 one.measurement.verdict_name(), across, down, &one == &trend_.back() ? 4.0 : 2.5,
                 caption(one));
    }
    shapes += markup(R"(<polyline points="{}"/>{})", corners, dots);
    shapes += label(most_);
    if (least_ < most_) shapes += label(least_);
    return markup(
        R"(<svg class="trend" viewBox="0 0 {} {}" role="img" aria-label="Trend of {}">{}</svg>)",
        width, height, now.metric, shapes);
  }

 private:
  static constexpr double width = 300;
  static constexpr double height = 56;
  static constexpr double left = 72;
  static constexpr double margin = 8;

  static std::string caption(const Observation& one) {
    return fmt::format(
        "{}, {}\nrun {}, {}{}{:.10}", one.measurement.with_unit(one.measurement.value),
        one.measurement.verdict_name(), one.run, format_time(one.started_ms, "%F %H:%M UTC"),
        one.commit.empty() ? "" : "\ncommit ", one.commit);
  }

  double x(std::ptrdiff_t index) const {
    const auto steps = static_cast<double>(std::ssize(trend_) - 1);
    return std::lerp(left + margin, width - margin,
                     steps > 0 ? static_cast<double>(index) / steps : 1.0);
  }

  double y(double value) const {
    return std::lerp(height - margin, margin,
                     least_ < most_ ? (value - least_) / (most_ - least_) : 0.5);
  }

  Markup label(double value) const {
    return markup(R"(<text x="{}" y="{:.1f}" dy="3.5" text-anchor="end">{}</text>)", left - 5,
                  y(value), format_number(value));
  }

  Markup shade(const Measurement& now) const {
    if (!limit_) return {};
    return markup(
        R"(<path class="beyond" d="M{0} {1:.1f}H{2}V{3}H{0}Z"><title>Slow beyond {4}</title></path>)"
        R"(<path class="limit" d="M{0} {1:.1f}H{2}"/>)",
        left, y(*limit_), width, now.better == "higher" ? height : 0.0, now.with_unit(limit_));
  }

  const metrics::Observations& trend_;
  std::optional<double> limit_;  ///< The stricter one.
  double least_ = 0;
  double most_ = 0;
};

Markup comparisons(const Measurement& one) {
  Markup all;
  for (const auto& [name, target] :
       {std::pair("reference", one.reference), {"baseline", one.baseline}}) {
    if (!target) continue;
    all +=
        markup(R"(<small><em class="{}">{}</em> {} {}</small>)", one.misses(target) ? "slow" : "",
               one.change_from(target), name, format_number(*target));
  }
  if (one.lacks_baseline()) all += {"<small>no baseline yet</small>"};
  return all;
}

Markup row(const Figure& figure, Trends& trends) {
  const Measurement& one = figure.measurement;
  if (!one.value) {
    return markup(R"(<div class="metric failed"><div><small>{}</small><b>no value</b></div></div>)",
                  one.metric);
  }
  const std::string samples = join(collect(one.samples, format_number), ", ");
  return markup(
      R"(<div class="metric {}"><div><small>{}</small><b title="{}{}">{} <small>{}</small></b></div>)"
      "<div>{}</div>{}</div>\n",
      one.verdict_name(), one.metric, one.samples.size() > 1 ? "The median of " : "", samples,
      format_number(*one.value), one.unit, comparisons(one),
      TrendChart(trends.up_to(figure, trend_length)).draw());
}

/// The figures are those of one case.
Markup card(Figures figures, Trends& trends) {
  constexpr std::size_t output_lines = 60;
  const actions::CaseResult& result = *figures.front().result;
  const engine::JobRecord& job = *figures.front().job->record;
  Markup rows;
  for (const Figure& figure : figures) rows += row(figure, trends);
  const bool is_cached = job.state == engine::State::cached;
  return markup(
      R"(<div class="case"><h3>{}<strong>{}</strong>{}</h3>{})"
      R"(<details><summary>Output, on {}</summary><div class="log"><pre>{}</pre></div></details></div>)"
      "\n",
      badge(is_cached ? "cached" : verdict_name(result.verdict())), code(result.name), code(job.id),
      rows, figures.front().measurement.hardware,
      join(last_lines(result.last().output, output_lines), "\n"));
}

}  // namespace

Markup metrics(const RunSummary& summary) {
  constexpr std::size_t most_cards = 60;
  if (summary.figures.empty()) return {};
  std::vector<Figures> cases;
  for (auto first = summary.figures.begin(); first != summary.figures.end();) {
    const auto last = std::find_if(first, summary.figures.end(), [&](const Figure& other) {
      return other.result != first->result;
    });
    cases.emplace_back(first, last);
    first = last;
  }
  std::ranges::sort(cases, {}, [](Figures one) {
    return std::pair(!is_failure(one.front().result->verdict()), one.data());
  });
  Trends trends(summary.run);
  Markup cards;
  for (const Figures one : std::span(cases).first(std::min(cases.size(), most_cards))) {
    cards += card(one, trends);
  }
  return markup(R"(<div class="cases">{}</div>{})", cards,
                more_than_shown(cases.size(), most_cards));
}

}  // namespace felloe::report::html
