#include "base/json.hpp"

#include <nlohmann/json.hpp>

#include "base/error.hpp"

namespace felloe {
namespace {

/// Whether `text` opens with one of U+F780 to U+F7FF, which stand for stray bytes.
bool opens_with_stand_in(std::string_view text) {
  return text.starts_with("\xEF\x9E") || text.starts_with("\xEF\x9F");
}

void write_string(std::string& out, std::string_view text) {
  const auto plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  out += '"';
  while (!text.empty()) {
    std::size_t length = std::ranges::find_if_not(text, plain) - text.begin();
    const auto byte = static_cast<unsigned char>(text.front());
    if (byte >= 0x80 && !opens_with_stand_in(text)) length = utf8_length(text);
    if (length > 0) {
      out += text.substr(0, length);
    } else if (byte == '"' || byte == '\\') {
      out += {'\\', text.front()};
    } else if (byte == '\n') {
      out += "\\n";
    } else {
      out += fmt::format("\\u{}{:02x}", byte < 0x80 ? "00" : "f7", byte);
    }
    text.remove_prefix(std::max<std::size_t>(1, length));
  }
  out += '"';
}

std::string restore_bytes(std::string text) {
  for (std::size_t at = 0; (at = text.find('\xEF', at)) != std::string::npos; ++at) {
    if (!opens_with_stand_in(std::string_view(text).substr(at))) continue;
    const int byte = (text[at + 1] & 0x03) << 6 | (text[at + 2] & 0x3F);
    text.replace(at, 3, 1, static_cast<char>(byte));
  }
  return text;
}

class Writer {
 public:
  explicit Writer(bool pretty) : pretty_(pretty) {}

  std::string text(const Value& value) && {
    out_.reserve(value.is_string() ? value.string().size() + 2 : 256);
    write(value);
    return std::move(out_);
  }

 private:
  void write(const Value& value) {
    if (value.is_string()) {
      write_string(out_, value.string());
    } else if (value.is_table()) {
      write_all('{', value.members(), '}');
    } else if (value.is_list()) {
      write_all('[', value.items(), ']');
    } else if (value.is_integer()) {
      out_ += std::to_string(value.integer());
    } else if (value.is_bool()) {
      out_ += value.boolean() ? "true" : "false";
    } else {
      out_ += value.is_null() ? "null" : nlohmann::json(value.real()).dump();
    }
  }

  void write(const Member& member) {
    write_string(out_, member.name);
    out_ += pretty_ ? ": " : ":";
    write(member.value);
  }

  template <typename Item>
  void write_all(char open, const std::vector<Item>& items, char close) {
    out_ += open;
    ++depth_;
    for (const Item& item : items) {
      if (&item != items.data()) out_ += ',';
      break_line();
      write(item);
    }
    --depth_;
    if (!items.empty()) break_line();
    out_ += close;
  }

  void break_line() {
    if (pretty_) out_.append("\n").append(2 * depth_, ' ');
  }

  bool pretty_;
  std::size_t depth_ = 0;
  std::string out_;
};

/// Builds a Value from the parser's events, without a second tree in between.
class Builder final : public nlohmann::json::json_sax_t {
 public:
  Value result() && { return std::move(result_); }

  bool null() override { return add({}); }
  bool boolean(bool flag) override { return add(flag); }
  bool number_integer(std::int64_t number) override { return add(number); }
  bool number_unsigned(std::uint64_t number) override { return add(number); }
  bool number_float(double number, const std::string&) override { return add(number); }
  bool string(std::string& text) override { return add(restore_bytes(text)); }
  bool binary(binary_t&) override { return false; }
  bool start_object(std::size_t) override { return open(); }
  bool start_array(std::size_t) override { return open(); }
  bool end_object() override { return close(std::move(open_.back().members)); }
  bool end_array() override { return close(std::move(open_.back().items)); }

  bool key(std::string& name) override {
    open_.back().members.push_back({restore_bytes(name), {}});
    return true;
  }

  bool parse_error(std::size_t position, const std::string&,
                   const nlohmann::json::exception&) override {
    throw Error("malformed JSON at byte {}", position);
  }

 private:
  struct Container {
    Value::List items;
    Value::Table members;
  };

  bool open() {
    constexpr std::size_t max_depth = 256;
    if (open_.size() == max_depth) throw Error("JSON nested deeper than {} levels", max_depth);
    open_.emplace_back();
    return true;
  }

  bool close(Value container) {
    open_.pop_back();
    return add(std::move(container));
  }

  bool add(Value value) {
    if (open_.empty()) {
      result_ = std::move(value);
    } else if (open_.back().members.empty()) {
      open_.back().items.push_back(std::move(value));
    } else {
      open_.back().members.back().value = std::move(value);
    }
    return true;
  }

  std::vector<Container> open_;
  Value result_;
};

}  // namespace

std::string to_json(const Value& value) { return Writer(false).text(value); }
std::string to_pretty_json(const Value& value) { return Writer(true).text(value) + "\n"; }

Value parse_json(std::string_view text) {
  Builder builder;
  nlohmann::json::sax_parse(text, &builder);
  return std::move(builder).result();
}

Value parse_msgpack(std::string_view bytes) {
  Builder builder;
  nlohmann::json::sax_parse(bytes, &builder, nlohmann::json::input_format_t::msgpack, false);
  return std::move(builder).result();
}

}  // namespace felloe
