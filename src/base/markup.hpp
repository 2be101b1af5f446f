// HTML and XML in which text stays text.
//
//     Markup row = markup("<td title=\"{}\">{}</td>", name, cell);
//
// Only the format is taken as markup. Every string among the arguments is escaped, so there is no
// place where escaping could be forgotten.
#pragma once

#include <type_traits>

#include "base/utility.hpp"

namespace felloe {

struct Markup {
  std::string text;

  bool empty() const { return text.empty(); }
  Markup& operator+=(const Markup& more) {
    text += more.text;
    return *this;
  }
};

/// Good between tags and inside double quotes. What XML cannot hold is spelled as \xNN.
std::string escaped(std::string_view text);
inline std::string_view escaped(const Markup& markup) { return markup.text; }
template <typename Number>
  requires std::is_arithmetic_v<Number>
Number escaped(Number number) {
  return number;
}

template <typename... Args>
Markup markup(fmt::format_string<decltype(escaped(std::declval<const Args&>()))...> format,
              const Args&... args) {
  return {fmt::format(format, escaped(args)...)};
}

}  // namespace felloe
