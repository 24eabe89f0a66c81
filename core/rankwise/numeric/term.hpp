#pragma once

#include <bit>
#include <compare>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>

#include "rankwise/base/wire.hpp"

namespace rankwise::detail {

/// A value of any dtype, held exactly as ±significand × 2^exponent.
///
/// Terms are made from bits and turned back into bits with integer arithmetic alone, so no rounding
/// mode, flush-to-zero setting or -ffast-math can change a result.
struct Term {
  enum class Form : std::uint8_t { finite, infinite, nan };

  std::uint64_t significand = 0;
  std::int32_t exponent = 0;
  bool negative = false;
  Form form = Form::finite;
  // With padding here, GCC builds a term in memory byte by byte, and then stalls to read it whole.
  std::uint16_t unused = 0;

  bool is_finite() const { return form == Form::finite; }
  bool is_nan() const { return form == Form::nan; }
  bool is_zero() const { return is_finite() && significand == 0; }
};

template <std::integral T>
Term term_of_integer(T value) {
  if constexpr (std::signed_integral<T>) {
    const auto bits = static_cast<std::uint64_t>(std::int64_t{value});
    return {.significand = value < 0 ? 0 - bits : bits, .negative = value < 0};
  } else {
    return {.significand = value};
  }
}

/// Decodes an IEEE 754 binary format.
template <int ExponentBits, int FractionBits>
inline Term term_of_float_bits(std::uint64_t bits) {
  constexpr std::uint64_t hidden_bit = std::uint64_t{1} << FractionBits;
  constexpr int all_ones = (1 << ExponentBits) - 1;
  constexpr int lowest_exponent = 1 - (all_ones / 2) - FractionBits;

  const bool negative = (bits >> (ExponentBits + FractionBits)) != 0;
  const auto biased = static_cast<int>(bits >> FractionBits) & all_ones;
  const std::uint64_t fraction = bits & (hidden_bit - 1);
  if (biased == all_ones) {
    return fraction == 0 ? Term{.negative = negative, .form = Term::Form::infinite}
                         : Term{.form = Term::Form::nan};
  }
  if (biased == 0) return {fraction, lowest_exponent, negative};
  return {fraction | hidden_bit, lowest_exponent + biased - 1, negative};
}

inline Term term_of_double(double value) {
  return term_of_float_bits<11, 52>(std::bit_cast<std::uint64_t>(value));
}

inline constexpr Term term_one{.significand = 1};
inline constexpr Term term_nan{.form = Term::Form::nan};

inline Term operator-(Term term) {
  term.negative = !term.negative && !term.is_nan();
  return term;
}

/// Rounds to an IEEE 754 binary format: to nearest, ties to even. Every NaN becomes the same one.
std::uint64_t round_to_float_bits(const Term& term, int exponent_bits, int fraction_bits);

inline double to_double(const Term& term) {
  return std::bit_cast<double>(round_to_float_bits(term, 11, 52));
}

/// The nearest float64.
inline Term rounded(const Term& term) { return term_of_double(to_double(term)); }

/// The magnitude, if it is a whole number below 2^64.
std::optional<std::uint64_t> whole_magnitude(const Term& term);
/// The value, if it is a whole number that fits.
std::optional<std::int64_t> to_int64(const Term& term);

/// The numeric order, with -0 below +0. Neither term may be NaN.
std::strong_ordering compare(const Term& left, const Term& right);

/// The same order, with NaN above all else.
std::strong_ordering sort_order(const Term& left, const Term& right);

std::string to_string(const Term& term);

/// These two take a Writer and a Reader, or what has their methods.
inline void write_term(auto& out, const Term& term) {
  out.count((static_cast<int>(term.form) * 2) + (term.negative ? 1 : 0));
  if (!term.is_finite()) return;
  // Without its trailing zeros, a value has one encoding whatever dtype it came from.
  const int zeros = term.is_zero() ? 0 : std::countr_zero(term.significand);
  out.varint(term.significand >> zeros);
  out.integer(term.is_zero() ? 0 : term.exponent + zeros);
}

inline Term read_term(auto& in) {
  const std::int64_t tag = in.count(4);
  Term term{.negative = tag % 2 == 1, .form = static_cast<Term::Form>(tag / 2)};
  if (!term.is_finite()) return term;
  term.significand = in.varint();
  const std::int64_t exponent = in.integer();
  in.require(exponent >= -1074 && exponent <= 1023, "an exponent is out of range");
  term.exponent = static_cast<std::int32_t>(exponent);
  return term;
}

}  // namespace rankwise::detail
