#include "base/markup.hpp"

#include "base/text.hpp"

namespace felloe {
namespace {

std::string_view entity_for(char c) {
  switch (c) {
    case '&':
      return "&amp;";
    case '<':
      return "&lt;";
    case '>':
      return "&gt;";
    case '"':
      return "&quot;";
    case '\n':  // An attribute would read these two as spaces.
      return "&#10;";
    case '\t':
      return "&#9;";
    default:
      return {};
  }
}

}  // namespace

std::string escaped(std::string_view text) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && entity_for(c).empty(); };
  if (std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string result;
  for (const char c : printable(text)) {
    const std::string_view entity = entity_for(c);
    result += entity.empty() ? std::string_view(&c, 1) : entity;
  }
  // U+FFFE and U+FFFF are good UTF-8, but not XML.
  return replace_all(replace_all(result, "\xEF\xBF\xBE", R"(\xef\xbf\xbe)"), "\xEF\xBF\xBF",
                     R"(\xef\xbf\xbf)");
}

}  // namespace felloe
