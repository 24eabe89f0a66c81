#include "rankwise/numeric/term.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "rankwise/base/text.hpp"

namespace rankwise::detail {
namespace {

int width(std::uint64_t bits) { return 64 - std::countl_zero(bits); }

// bits / 2^shift, to nearest, ties to even.
std::uint64_t shift_right_rounding(std::uint64_t bits, int shift) {
  if (shift > 64) return 0;
  const std::uint64_t kept = shift == 64 ? 0 : bits >> shift;
  const std::uint64_t dropped = bits << (64 - shift);
  constexpr std::uint64_t half = std::uint64_t{1} << 63;
  const bool round_up = dropped > half || (dropped == half && (kept & 1U) != 0);
  return round_up ? kept + 1 : kept;
}

std::strong_ordering compare_magnitudes(const Term& left, const Term& right) {
  if (!left.is_finite() || !right.is_finite()) return left.form <=> right.form;
  if (left.significand == 0 || right.significand == 0)
    return left.significand <=> right.significand;
  const int left_zeros = std::countl_zero(left.significand);
  const int right_zeros = std::countl_zero(right.significand);
  return std::pair(left.exponent - left_zeros, left.significand << left_zeros) <=>
         std::pair(right.exponent - right_zeros, right.significand << right_zeros);
}

}  // namespace

std::uint64_t round_to_float_bits(const Term& term, int exponent_bits, int fraction_bits) {
  const int all_ones = (1 << exponent_bits) - 1;
  const std::uint64_t infinity = static_cast<std::uint64_t>(all_ones) << fraction_bits;
  const std::uint64_t sign =
      term.negative ? std::uint64_t{1} << (exponent_bits + fraction_bits) : 0;
  if (term.is_nan()) return infinity | (std::uint64_t{1} << (fraction_bits - 1));
  if (!term.is_finite()) return sign | infinity;
  if (term.significand == 0) return sign;

  const int lowest_exponent = 1 - (all_ones / 2) - fraction_bits;
  const int last_place =
      std::max(term.exponent + width(term.significand) - (fraction_bits + 1), lowest_exponent);
  if (last_place - lowest_exponent >= all_ones) return sign | infinity;

  const int shift = last_place - term.exponent;
  const std::uint64_t significand =
      shift > 0 ? shift_right_rounding(term.significand, shift) : term.significand << -shift;
  // The hidden bit adds one to the exponent field, and so does a carry out of the rounding.
  const auto exponent_field = static_cast<std::uint64_t>(last_place - lowest_exponent);
  return sign | std::min((exponent_field << fraction_bits) + significand, infinity);
}

std::optional<std::uint64_t> whole_magnitude(const Term& term) {
  if (!term.is_finite()) return std::nullopt;
  if (term.significand == 0) return 0;
  if (term.exponent + width(term.significand) > 64) return std::nullopt;
  if (term.exponent >= 0) return term.significand << term.exponent;
  if (std::countr_zero(term.significand) < -term.exponent) return std::nullopt;
  return term.significand >> -term.exponent;
}

std::optional<std::int64_t> to_int64(const Term& term) {
  constexpr std::uint64_t largest = std::numeric_limits<std::int64_t>::max();
  const std::optional<std::uint64_t> magnitude = whole_magnitude(term);
  if (!magnitude || *magnitude > (term.negative ? largest + 1 : largest)) return std::nullopt;
  return static_cast<std::int64_t>(term.negative ? 0 - *magnitude : *magnitude);
}

std::strong_ordering compare(const Term& left, const Term& right) {
  if (left.negative != right.negative) {
    return left.negative ? std::strong_ordering::less : std::strong_ordering::greater;
  }
  const std::strong_ordering order = compare_magnitudes(left, right);
  return left.negative ? 0 <=> order : order;
}

std::strong_ordering sort_order(const Term& left, const Term& right) {
  if (!left.is_nan() && !right.is_nan()) return compare(left, right);
  return left.form <=> right.form;
}

std::string to_string(const Term& term) {
  const std::optional<std::uint64_t> magnitude = whole_magnitude(term);
  return magnitude ? concat(term.negative ? "-" : "", *magnitude) : concat(to_double(term));
}

}  // namespace rankwise::detail
