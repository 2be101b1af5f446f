#include <cmath>
#include <set>
#include <span>

#include "base/number.hpp"
#include "report/html/html.hpp"
#include "report/scaling.hpp"
#include "report/ticks.hpp"

namespace felloe::report::html {
namespace {

/// The point that the others are compared with, if any.
const SweepPoint* base_of(const Sweep& sweep) {
  const auto base = std::ranges::find_if(
      sweep.points, [](const SweepPoint& point) { return point.speedup.has_value(); });
  return base == sweep.points.end() ? nullptr : &*base;
}

double range_of(const Sweep& sweep, const SweepPoint& base) {
  return static_cast<double>(sweep.points.back().size) / base.size;
}

/// The value against the size, which is on a logarithmic axis since sweeps mostly double.
class Plot {
 public:
  explicit Plot(std::span<const Sweep> sweeps) : sweeps_(sweeps) {
    double highest = 0;
    for (const Sweep& sweep : sweeps) {
      for (const SweepPoint& point : sweep.points) {
        sizes_.insert(point.size);
        highest = std::max(highest, point.value.value_or(0));
      }
      if (const SweepPoint* base = base_of(sweep)) {
        highest = std::max(highest, *base->value * sweep.ideal_change(range_of(sweep, *base)));
      }
    }
    if (sweeps.front().sample != nullptr) {
      for (const double at : number_ticks(highest, 5)) ticks_.emplace_back(at, format_number(at));
      return;
    }
    for (const Tick& tick : time_ticks(Duration(std::llround(highest * 1000)), 5)) {
      ticks_.emplace_back(in_seconds(tick.at), tick.label);
    }
  }

  Markup draw() const {
    Markup shapes = axes();
    for (std::size_t at = 0; at < sweeps_.size(); ++at) {
      shapes += markup(R"(<g class="{}">{}{}</g>)", series_class(at), ideal(sweeps_[at]),
                       measured(sweeps_[at]));
    }
    return markup(
        R"(<svg class="plot" viewBox="0 0 {} {}" role="img" aria-label="Scaling by {}">{}</svg>)",
        right + 20, bottom + 42, sweeps_.front().unit, shapes);
  }

 private:
  static constexpr double left = 64;
  static constexpr double right = 500;
  static constexpr double top = 12;
  static constexpr double bottom = 200;

  double x(double size) const {
    const double least = *sizes_.begin();
    return std::lerp(left + 16, right - 16,
                     std::log(size / least) / std::log(*sizes_.rbegin() / least));
  }

  double y(double value) const {
    return std::lerp(bottom, top, std::max(value, 0.0) / ticks_.back().first);
  }

  Markup axes() const {
    Markup shapes;
    for (const auto& [at, text] : ticks_) {
      shapes += markup(R"(<path class="rule" d="M{0} {1:.1f}H{2}"/>)"
                       R"(<text x="{3}" y="{1:.1f}" dy="4" text-anchor="end">{4}</text>)",
                       left, y(at), right, left - 8, text);
    }
    const auto label = [](double at, double height, const std::string& text) {
      return markup(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)", at, height, text);
    };
    double taken = 0;
    for (const int size : sizes_) {
      if (x(size) < taken) continue;
      shapes += label(x(size), bottom + 18, std::to_string(size));
      taken = x(size) + 24;
    }
    return shapes += label((left + right) / 2, bottom + 36, sweeps_.front().unit);
  }

  Markup ideal(const Sweep& sweep) const {
    constexpr int pieces = 24;
    const SweepPoint* base = base_of(sweep);
    if (base == nullptr) return {};
    const double range = range_of(sweep, *base);
    std::string corners;
    for (int piece = 0; piece <= pieces; ++piece) {
      const double factor = std::pow(range, static_cast<double>(piece) / pieces);
      corners += fmt::format("{:.1f},{:.1f} ", x(base->size * factor),
                             y(*base->value * sweep.ideal_change(factor)));
    }
    return markup(R"(<polyline class="ideal" points="{}"/>)", corners);
  }

  Markup measured(const Sweep& sweep) const {
    std::string corners;
    Markup dots;
    for (const SweepPoint& point : sweep.points) {
      if (!point.value) continue;
      const double height = y(*point.value);
      corners += fmt::format("{:.1f},{:.1f} ", x(point.size), height);
      dots += markup(R"(<circle cx="{:.1f}" cy="{:.1f}" r="4"><title>{}: {}</title></circle>)",
                     x(point.size), height, point.job->record->id, sweep.value_text(point));
    }
    return markup(R"(<polyline points="{}"/>{})", corners, dots);
  }

  std::span<const Sweep> sweeps_;
  std::set<int> sizes_;
  std::vector<std::pair<double, std::string>> ticks_;
};

std::string method(const Sweep& sweep) {
  if (sweep.sample != nullptr) {
    const metrics::Measurement& metric = sweep.sample->measurement;
    return fmt::format("By {}{}{}. Dashed: ideal {} scaling.", metric.metric,
                       metric.unit.empty() ? "" : ", in ", metric.unit, sweep.kind());
  }
  if (sweep.points.front().job->tests.cases.empty()) return "The time of each job.";
  if (sweep.common_cases == 0) return "The time of all cases, which differ from size to size.";
  return fmt::format("The time of the {} that passed at every size. Dashed: ideal {} scaling.",
                     counted(sweep.common_cases, "case"), sweep.kind());
}

std::string name_of(const Sweep& sweep) {
  if (sweep.sample == nullptr) return sweep.label.empty() ? sweep.step : sweep.label;
  return sweep.sample->result->name + (sweep.label.empty() ? "" : ", " + sweep.label);
}

std::string heading_of(const Sweep& sweep) {
  return sweep.sample != nullptr ? sweep.sample->measurement.metric : "Time";
}

Markup step_scaling(std::span<const Sweep> sweeps) {
  std::vector<Cells> rows;
  for (std::size_t at = 0; at < sweeps.size(); ++at) {
    for (const SweepPoint& point : sweeps[at].points) {
      Cells& row = rows.emplace_back();
      row.push_back(
          markup(R"(<span class="key {}">{}</span>)", series_class(at), name_of(sweeps[at])));
      for (const std::string& figure : sweeps[at].figures(point)) {
        row.push_back(markup("{}", figure));
      }
    }
  }
  return markup(
      R"(<h3>{}<small>{}</small></h3><div class="beside">{}<div>{}</div></div>)",
      sweeps.front().step, method(sweeps.front()), Plot(sweeps).draw(),
      table({"", "Nodes ", "Ranks ", heading_of(sweeps.front()) + " ", "Speed-up ", "Efficiency "},
            rows));
}

}  // namespace

Markup scaling(const RunSummary& summary) {
  const std::vector<Sweep> sweeps = find_sweeps(summary);
  Markup all;
  for (auto first = sweeps.begin(); first != sweeps.end();) {
    const auto last = std::find_if(first, sweeps.end(), [&](const Sweep& other) {
      return other.step != first->step || other.unit != first->unit ||
             other.is_weak != first->is_weak || heading_of(other) != heading_of(*first);
    });
    all += step_scaling({first, last});
    first = last;
  }
  return all;
}

}  // namespace felloe::report::html
