#include "base/number.hpp"

#include <charconv>
#include <cmath>
#include <numeric>

#include "base/text.hpp"

namespace felloe {

std::optional<double> parse_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  const std::string plain = replace_all(lower_case(text), "d", "e");
  const char* end = plain.data() + plain.size();
  double number = 0;
  const auto [stop, fault] = std::from_chars(plain.data(), end, number);
  if (fault != std::errc() || stop != end || !std::isfinite(number)) return std::nullopt;
  return number;
}

std::string format_number(double number) {
  const double size = std::abs(number);
  return size >= 1000 && size < 1e9 ? fmt::format("{:.0f}", number) : fmt::format("{:.4g}", number);
}

double median(std::vector<double> numbers) {
  std::ranges::sort(numbers);
  return std::midpoint(numbers.at((numbers.size() - 1) / 2), numbers.at(numbers.size() / 2));
}

}  // namespace felloe
