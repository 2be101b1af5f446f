#include "report/table.hpp"

namespace felloe::report {
namespace {

constexpr std::size_t gap = 2;

/// Broken between words. A word that is too long has a line to itself.
Strings fold(std::string_view text, std::size_t room) {
  Strings folded(1);
  for (const std::string& word : words(text)) {
    if (folded.back().empty()) {
      folded.back() = word;
    } else if (code_point_count(folded.back()) + 1 + code_point_count(word) <= room) {
      folded.back() += " " + word;
    } else {
      folded.push_back(word);
    }
  }
  return folded;
}

class Layout {
 public:
  Layout(const std::vector<Row>& rows, bool colour, std::size_t width)
      : widths_(rows.front().size()), colour_(colour), width_(width) {
    for (const Row& row : rows) {
      for (std::size_t column = 0; column < row.size(); ++column) {
        widths_[column] = std::max(widths_[column], code_point_count(row[column].text));
      }
    }
  }

  std::string render(const Row& row) const {
    std::string text;
    std::size_t used = 0;   // Of the current line.
    std::size_t start = 0;  // Where the column begins.
    for (std::size_t column = 0; column < row.size(); ++column) {
      const Cell& cell = row[column];
      const bool is_last = column + 1 == widths_.size();
      if (column > 0 && needs_new_line(cell, column, start)) {
        text += '\n';
        used = 0;
        start = gap;
      }
      if (!cell.text.empty()) {
        text.append(start - used, ' ');
        const std::string shown = is_last ? folded(cell.text, start) : cell.text;
        text += cell.colour ? paint(shown, *cell.colour, colour_) : shown;
        used = start + code_point_count(cell.text);
      }
      start += widths_[column] + gap;
    }
    return text + '\n';
  }

 private:
  bool needs_new_line(const Cell& cell, std::size_t column, std::size_t start) const {
    constexpr std::size_t least_room = 30;
    const std::size_t room = width_ - std::min(start, width_);
    if (column + 1 < widths_.size()) return widths_[column] > room;
    const auto fits = [&](const std::string& line) { return code_point_count(line) <= room; };
    return !fits(cell.text) && (room < least_room || !std::ranges::all_of(words(cell.text), fits));
  }

  std::string folded(const std::string& text, std::size_t start) const {
    if (start + code_point_count(text) <= width_) return text;
    return join(fold(text, width_ - std::min(start, width_)), "\n" + std::string(start, ' '));
  }

  std::vector<std::size_t> widths_;
  bool colour_;
  std::size_t width_;
};

}  // namespace

std::string render_table(const Strings& headings, const std::vector<Row>& rows, bool colour,
                         std::size_t width) {
  std::vector<Row> all(1);
  for (const std::string& heading : headings) all.front().emplace_back(heading, Colour::bold);
  append(all, rows);
  for (Row& row : all) {
    while (&row != all.data() && !row.empty() && row.back().text.empty()) row.pop_back();
    for (Cell& cell : row) cell.text = printable(replace_all(cell.text, "\n", " "));
  }
  const Layout layout(all, colour, width);
  std::string table;
  for (const Row& row : all) table += layout.render(row);
  return table;
}

std::string fold_line(std::string_view text, std::size_t width) {
  return (code_point_count(text) <= width ? std::string(text)
                                          : join(fold(text, width - gap), "\n  ")) +
         "\n";
}

}  // namespace felloe::report
