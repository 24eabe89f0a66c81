#include "rankwise/evaluation/format1/python_json.hpp"

#include <charconv>
#include <cstdlib>

#include "rankwise/base/text.hpp"
#include "rankwise/data/object_wire.hpp"

namespace rankwise::detail {
namespace {

std::optional<unsigned> take_hex(std::string_view& rest, std::size_t digits) {
  if (rest.size() < digits) return std::nullopt;
  unsigned number = 0;
  const char* const end = rest.data() + digits;
  if (std::from_chars(end - digits, end, number, 16).ptr != end) return std::nullopt;
  rest.remove_prefix(digits);
  return number;
}

// A lone surrogate is encoded like any other code point, as it is in Python's rows of text.
void append_code_point(std::string& out, unsigned point) {
  const unsigned trailing =
      (point >= 0x80 ? 1U : 0U) + (point >= 0x800 ? 1U : 0U) + (point >= 0x10000 ? 1U : 0U);
  out += static_cast<char>((trailing == 0 ? 0 : 0xFF80U >> trailing) | (point >> (6 * trailing)));
  for (unsigned left = trailing; left-- > 0;)
    out += static_cast<char>(0x80U | ((point >> (6 * left)) & 0x3FU));
}

// What follows a backslash.
std::optional<unsigned> take_escape(std::string_view& rest) {
  constexpr std::string_view letters = "\"\\/bfnrt";
  for (std::size_t i = 0; i < letters.size(); ++i) {
    if (take(rest, letters.substr(i, 1)))
      return static_cast<unsigned>(std::string_view("\"\\/\b\f\n\r\t")[i]);
  }
  const std::optional<unsigned> high = take(rest, "u") ? take_hex(rest, 4) : std::nullopt;
  std::string_view ahead = rest;
  if (!high || *high >> 10 != 0x36 || !take(ahead, "\\u")) return high;
  const std::optional<unsigned> low = take_hex(ahead, 4);
  if (!low || *low >> 10 != 0x37) return high;
  rest = ahead;
  return 0x10000 + ((*high & 0x3FFU) << 10) + (*low & 0x3FFU);
}

std::optional<Object> take_number(std::string_view& rest) {
  const std::string_view text = rest.substr(0, rest.find_first_not_of("0123456789+-.e"));
  rest.remove_prefix(text.size());
  if (is_integer_text(text)) return integer_object(text);

  // strtod takes its decimal point from the locale, so the point is folded into the exponent.
  const std::size_t mark = std::min(text.find('e'), text.size());
  std::string digits(text.substr(0, mark));
  long exponent = mark < text.size()
                      ? std::strtol(std::string(text.substr(mark + 1, 6)).c_str(), nullptr, 10)
                      : 0;
  if (const std::size_t point = digits.find('.'); point != std::string::npos) {
    digits.erase(point, 1);
    exponent -= static_cast<long>(digits.size() - point);
  }
  digits += concat("e", exponent);
  char* end = nullptr;
  const double number = std::strtod(digits.c_str(), &end);
  return *end == '\0' ? std::optional(Object{number}) : std::nullopt;
}

std::optional<Object> take_bytes(std::string_view& rest) {
  Object::Bytes bytes;
  while (const std::optional<unsigned> byte = take_hex(rest, 2))
    bytes.push_back(static_cast<std::byte>(*byte));
  return take(rest, "\"}") ? std::optional(Object{std::move(bytes)}) : std::nullopt;
}

std::optional<Object> take_leaf(std::string_view& rest) {
  if (take(rest, "null")) return Object{};
  if (take(rest, "true")) return Object{true};
  if (take(rest, "false")) return Object{false};
  if (take(rest, "NaN")) return Object{std::bit_cast<double>(std::uint64_t{0x7FF8} << 48)};
  if (take(rest, "Infinity")) return Object{std::bit_cast<double>(std::uint64_t{0x7FF0} << 48)};
  if (take(rest, "-Infinity")) return Object{std::bit_cast<double>(std::uint64_t{0xFFF0} << 48)};
  if (take(rest, R"({"bytes":")")) return take_bytes(rest);
  if (!rest.starts_with('"')) return take_number(rest);
  std::optional<std::string> text = take_json_string(rest);
  return text ? std::optional(Object{*std::move(text)}) : std::nullopt;
}

std::optional<Object> take_object(std::string_view& rest, std::size_t depth);

// The items of a list whose opening bracket is taken. A dict's are pairs, which are flattened.
bool take_items(std::string_view& rest, std::size_t depth, bool in_pairs, Object::List& items) {
  if (take(rest, "]")) return true;
  do {
    if (in_pairs) {
      const std::size_t before = items.size();
      if (!take(rest, "[") || !take_items(rest, depth, false, items) || items.size() != before + 2)
        return false;
    } else if (std::optional<Object> item = take_object(rest, depth + 1)) {
      items.push_back(*std::move(item));
    } else {
      return false;
    }
  } while (take(rest, ","));
  return take(rest, "]");
}

std::optional<Object> take_object(std::string_view& rest, std::size_t depth) {
  const bool is_list = take(rest, "[");
  const bool is_tuple = !is_list && take(rest, R"({"tuple":[)");
  const bool is_dict = !is_list && !is_tuple && take(rest, R"({"dict":[)");
  if (!is_list && !is_tuple && !is_dict) return take_leaf(rest);

  Object::List items;
  if (depth >= limits::depth || !take_items(rest, depth, is_dict, items)) return std::nullopt;
  if (is_list) return Object{std::move(items)};
  if (!take(rest, "}")) return std::nullopt;
  return is_tuple ? Object{Object::Tuple{std::move(items)}}
                  : Object{Object::Dict{std::move(items)}};
}

}  // namespace

bool take(std::string_view& rest, std::string_view word) {
  if (!rest.starts_with(word)) return false;
  rest.remove_prefix(word.size());
  return true;
}

std::optional<std::string> take_json_string(std::string_view& rest) {
  if (!take(rest, "\"")) return std::nullopt;
  std::string text;
  while (!take(rest, "\"")) {
    if (rest.empty()) return std::nullopt;
    if (!take(rest, "\\")) {
      text += rest.front();
      rest.remove_prefix(1);
    } else if (const std::optional<unsigned> point = take_escape(rest)) {
      append_code_point(text, *point);
    } else {
      return std::nullopt;
    }
  }
  return text;
}

std::optional<Object> read_python_json(std::string_view text) {
  std::optional<Object> object = take_object(text, 0);
  return text.empty() ? object : std::nullopt;
}

}  // namespace rankwise::detail
