#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <variant>

namespace rankwise {

/// One result of a Report. It is an int64 for counts and for sums and extremes of integers, and a
/// float64 otherwise. It converts to `double`, and prints with `<<`.
///
/// **In `printf`, cast it:** `std::printf("%f", static_cast<double>(report["loss"]))`. C's variadic
/// functions do not convert their arguments, so without the cast the behaviour is undefined.
class Number {
 public:
  /// An integer result.
  explicit Number(std::int64_t value) : value_(value) {}
  /// A floating-point result.
  explicit Number(double value) : value_(value) {}

  /// Whether the result is an int64.
  bool is_integer() const { return std::holds_alternative<std::int64_t>(value_); }
  /// The exact integer. Throws invalid_dtype if the result is a float64.
  std::int64_t integer() const;
  /// The result as a double. An integer beyond 2^53 is rounded, so use integer() for those.
  operator double() const;

 private:
  std::variant<std::int64_t, double> value_;
};

/// The shortest digits that read back as the same number.
std::string to_string(const Number& number);
/// Prints the digits that to_string() gives.
std::ostream& operator<<(std::ostream& out, const Number& number);

}  // namespace rankwise
