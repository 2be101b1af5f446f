#pragma once

#include "base/terminal.hpp"
#include "base/text.hpp"

namespace felloe::report {

struct Cell {
  Cell(std::string content, std::optional<Colour> tint = std::nullopt)
      : text(std::move(content)), colour(tint) {}
  Cell(const char* content) : text(content) {}

  std::string text;
  std::optional<Colour> colour;
};

using Row = std::vector<Cell>;

inline constexpr std::size_t any_width = std::string::npos;

/// Aligned columns under a heading row. A cell is one line of printable text, whatever it was
/// given. To keep within `width`, the last column is folded between words, and columns that find
/// no room go on in the next line.
std::string render_table(const Strings& headings, const std::vector<Row>& rows, bool colour,
                         std::size_t width = any_width);

/// A line, folded between words if it is too long.
std::string fold_line(std::string_view text, std::size_t width);

}  // namespace felloe::report
