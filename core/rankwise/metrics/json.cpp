// Report::to_json.
#include "rankwise/base/text.hpp"
#include "rankwise/metrics/report.hpp"
#include "rankwise/numeric/term.hpp"

namespace rankwise {
namespace {

// Names and keys are UTF-8, which JSON takes as it is.
std::string text_as_json(std::string_view text) {
  constexpr std::string_view hex = "0123456789abcdef";
  std::string out = "\"";
  for (const char next : text) {
    const auto byte = static_cast<unsigned char>(next);
    if (byte < 0x20) {
      out += detail::concat("\\u00", hex.substr(byte >> 4, 1), hex.substr(byte & 15, 1));
      continue;
    }
    if (next == '"' || next == '\\') out += '\\';
    out += next;
  }
  return out + '"';
}

std::string number_as_json(const Number& number) {
  if (number.is_integer()) return to_string(number);
  const detail::Term term = detail::term_of_double(number);
  if (term.is_nan()) return R"("NaN")";
  if (!term.is_finite()) return term.negative ? R"("-Infinity")" : R"("Infinity")";
  const std::string digits = to_string(number);
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

void add_json_member(std::string& object, std::string_view name, const std::string& value) {
  object += detail::concat(object.empty() ? "" : ",", text_as_json(name), ":");
  object += value;
}

std::string array_as_json(const View& array) {
  if (array.shape().empty()) {
    return number_as_json(array.dtype() == DType::int64 ? Number(array.item<std::int64_t>())
                                                        : Number(array.item<double>()));
  }
  std::string out = "[";
  for (std::int64_t index = 0; index < array.shape()[0]; ++index) {
    if (index > 0) out += ',';
    out += array_as_json(array[index]);
  }
  return out + ']';
}

}  // namespace

std::string Report::to_json() const {
  std::string numbers;
  for (const auto& [name, value] : *this) add_json_member(numbers, name, number_as_json(value));
  std::string arrays;
  for (const std::string& name : array_names())
    add_json_member(arrays, name, array_as_json(array(name)));
  return detail::concat(R"({"values":{)", numbers, R"(},"arrays":{)", arrays, "}}");
}

}  // namespace rankwise
