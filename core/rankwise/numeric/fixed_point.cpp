#include "rankwise/numeric/fixed_point.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <span>

namespace rankwise::detail {
namespace {

constexpr std::int64_t digit_mask = 0xFFFFFFFF;

// Least significant first.
using Digits = SmallVector<std::uint32_t, 12>;

int bit_length(const Digits& digits) {
  return (32 * static_cast<int>(digits.size())) - std::countl_zero(digits.back());
}

// `size` digits that hold digits × 2^shift.
Digits shifted_left(const Digits& digits, int shift, std::size_t size) {
  Digits out(size);
  auto target = static_cast<std::size_t>(shift / 32);
  for (const std::uint32_t digit : digits) {
    const std::uint64_t wide = std::uint64_t{digit} << (shift % 32);
    out[target] |= static_cast<std::uint32_t>(wide);
    out[++target] = static_cast<std::uint32_t>(wide >> 32);
  }
  return out;
}

// The bits of digits / 2^shift that fit 64.
std::uint64_t shifted_right(const Digits& digits, int shift) {
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < digits.size(); ++i) {
    const int place = (32 * static_cast<int>(i)) - shift;
    if (place > -32 && place < 64)
      bits |= place < 0 ? digits[i] >> -place : std::uint64_t{digits[i]} << place;
  }
  return bits;
}

// These three take numbers with equally many digits, and room for the result.

void shift_in_place(Digits& digits, int shift) {
  std::uint64_t carry = 0;
  for (std::uint32_t& digit : digits) {
    carry |= std::uint64_t{digit} << shift;
    digit = static_cast<std::uint32_t>(carry);
    carry >>= 32;
  }
}

bool is_less(const Digits& left, const Digits& right) {
  std::size_t i = left.size() - 1;
  while (i > 0 && left[i] == right[i]) --i;
  return left[i] < right[i];
}

void subtract_multiple(Digits& from, const Digits& amount, std::uint64_t times) {
  std::int64_t borrow = 0;
  for (std::size_t i = 0; i < from.size(); ++i) {
    borrow += std::int64_t{from[i]} - static_cast<std::int64_t>(amount[i] * times);
    from[i] = static_cast<std::uint32_t>(borrow);
    borrow >>= 32;
  }
}

bool any_set(std::span<const std::uint32_t> digits) {
  return std::ranges::any_of(digits, [](std::uint32_t digit) { return digit != 0; });
}

// A number that is not zero, from its highest one on.
struct Leading {
  std::uint64_t first_64;
  std::uint32_t next_32;
  bool any_later;
};

inline Leading leading_bits(const Digits& digits) {
  const std::size_t size = digits.size();
  const auto from_top = [&](std::size_t place) -> std::uint64_t {
    return place < size ? digits[size - 1 - place] : 0;
  };
  const int shift = std::countl_zero(digits.back());
  const std::uint64_t high = ((from_top(0) << 32) | from_top(1)) << shift;
  const std::uint64_t low = ((from_top(2) << 32) | from_top(3)) << shift;
  return {high | (from_top(2) >> (32 - shift)), static_cast<std::uint32_t>(low >> 32),
          (low & digit_mask) != 0 || (size > 4 && any_set(std::span(digits).first(size - 4)))};
}

// 95 bits over 32 with the top one set: 63 or 64 bits, rounded to odd.
std::uint64_t leading_quotient(const Leading& above, std::uint64_t below) {
  const std::uint64_t high = above.first_64 >> 1;
  const std::uint64_t low =
      ((high % below) << 32) | ((above.first_64 & 1U) << 31) | (above.next_32 >> 1);
  const bool inexact = low % below != 0 || (above.next_32 & 1U) != 0 || above.any_later;
  return ((high / below) << 32) | (low / below) | (inexact ? 1U : 0U);
}

// Four terms that add up to the product.
inline std::array<Term, 4> partial_products(const Term& left, const Term& right) {
  const int exponent = left.exponent + right.exponent;
  const bool negative = left.negative != right.negative;
  const std::uint64_t left_low = left.significand & digit_mask;
  const std::uint64_t left_high = left.significand >> 32;
  const std::uint64_t right_low = right.significand & digit_mask;
  const std::uint64_t right_high = right.significand >> 32;
  return {{{left_low * right_low, exponent, negative},
           {left_low * right_high, exponent + 32, negative},
           {left_high * right_low, exponent + 32, negative},
           {left_high * right_high, exponent + 64, negative}}};
}

}  // namespace

// Sign and magnitude, with no zero digit on top. Zero has no digits.
struct FixedPoint::Magnitude {
  Digits digits;
  int exponent = 0;
  bool negative = false;

  // It lies below 2^top, and not below half of that.
  int top() const { return exponent + bit_length(digits); }
};

// Long division. The top bits are aligned, so only the first bit may be a leading zero.
class FixedPoint::Division {
 public:
  Division(const Magnitude& above, const Magnitude& below) {
    // The divisor is twice that, so that the remainder is always below it.
    const int length = std::max(bit_length(above.digits), bit_length(below.digits));
    const auto size = static_cast<std::size_t>(length / 32) + 3;
    remainder_ = shifted_left(above.digits, length - bit_length(above.digits), size);
    divisor_ = shifted_left(below.digits, length + 1 - bit_length(below.digits), size);
    exponent_ = above.top() - below.top() + 1;
    dropped_bits_ = std::max(length + 1 - 40, 0);
    divisor_top_ = shifted_right(divisor_, dropped_bits_) + (dropped_bits_ > 0 ? 1 : 0);
  }

  // Up to 22 of them. The guess from the top 40 bits is then right, or short by one.
  std::uint64_t next_bits(int count) {
    shift_in_place(remainder_, count);
    exponent_ -= count;
    std::uint64_t bits = shifted_right(remainder_, dropped_bits_) / divisor_top_;
    subtract_multiple(remainder_, divisor_, bits);
    for (; !is_less(remainder_, divisor_); ++bits) subtract_multiple(remainder_, divisor_, 1);
    return bits;
  }
  // Of the last bit that was given.
  int exponent() const { return exponent_; }
  bool exact() const { return !any_set(remainder_); }

 private:
  Digits remainder_;
  Digits divisor_;
  int exponent_;
  int dropped_bits_;
  std::uint64_t divisor_top_;
};

void FixedPoint::add(const FixedPoint& other) {
  const Magnitude number = other.magnitude();
  int exponent = number.exponent;
  for (const std::uint32_t digit : number.digits) {
    add(digit, exponent, number.negative);
    exponent += 32;
  }
}

void FixedPoint::add_long(ByteSpan bytes, int exponent, bool negative) {
  for (; bytes.size() > 8; bytes = bytes.subspan(8), exponent += 64)
    add(word_of(bytes.first(8)), exponent, negative);
  add(word_of(bytes), exponent, negative);
}

void FixedPoint::add_product(const Term& left, const Term& right) {
  if ((left.significand | right.significand) <= digit_mask) {
    add(left.significand * right.significand, left.exponent + right.exponent,
        left.negative != right.negative);
    return;
  }
  for (const Term& part : partial_products(left, right)) add(part);
}

void FixedPoint::add_product(const Term& left, const Term& middle, const Term& right) {
  for (const Term& part : partial_products(left, middle)) add_product(part, right);
}

void FixedPoint::add_product(const FixedPoint& left, const FixedPoint& right) {
  const Magnitude one = left.magnitude();
  const Magnitude other = right.magnitude();
  for (std::size_t i = 0; i < one.digits.size(); ++i) {
    for (std::size_t j = 0; j < other.digits.size(); ++j) {
      add(std::uint64_t{one.digits[i]} * other.digits[j],
          one.exponent + other.exponent + (32 * static_cast<int>(i + j)),
          one.negative != other.negative);
    }
  }
}

void FixedPoint::negate() {
  for (std::int64_t& limb : limbs_) limb = -limb;
}

void FixedPoint::clear() {
  // The next sum is likely to need the same limbs, but one wide sum must not slow all later ones.
  if (limbs_.is_small()) {
    std::ranges::fill(limbs_, 0);
  } else {
    limbs_.clear();
  }
  additions_since_carry_ = 0;
}

void FixedPoint::cover(int first, int end) {
  if (limbs_.empty()) first_limb_ = first;
  if (first < first_limb_) {
    limbs_.push_front_zeros(static_cast<std::size_t>(first_limb_ - first));
    first_limb_ = first;
  }
  if (end > end_limb()) limbs_.resize(static_cast<std::size_t>(end - first_limb_));
}

// Leaves every limb in [-2^31, 2^31), so that a negative number needs no run of ones on top.
void FixedPoint::carry() {
  std::int64_t carried = 0;
  for (std::int64_t& limb : limbs_) {
    const std::int64_t total = limb + carried;
    limb = static_cast<std::int32_t>(total);
    carried = (total - limb) >> 32;
  }
  if (carried != 0) limbs_.push_back(carried);
  additions_since_carry_ = 0;
}

FixedPoint::Magnitude FixedPoint::magnitude() const {
  Magnitude out;
  std::span<const std::int64_t> limbs(limbs_);
  while (!limbs.empty() && limbs.front() == 0) limbs = limbs.subspan(1);
  out.exponent = 32 * (end_limb() - static_cast<int>(limbs.size()));
  while (!limbs.empty() && limbs.back() == 0) limbs = limbs.first(limbs.size() - 1);

  out.digits.resize_for_overwrite(limbs.size() + 1);
  const auto fill_with_sign = [&](std::int64_t sign) {
    std::uint32_t* digit = out.digits.begin();
    std::int64_t carried = 0;
    for (const std::int64_t limb : limbs) {
      carried += sign * limb;
      *digit++ = static_cast<std::uint32_t>(carried);
      carried >>= 32;
    }
    *digit = static_cast<std::uint32_t>(carried);
    return carried >= 0;
  };
  out.negative = !fill_with_sign(1);
  if (out.negative) fill_with_sign(-1);
  while (!out.digits.empty() && out.digits.back() == 0) out.digits.pop_back();
  return out;
}

Term FixedPoint::value() const {
  const Magnitude number = magnitude();
  if (number.digits.empty()) return {};
  const Leading bits = leading_bits(number.digits);
  return {.significand = bits.first_64 | (bits.next_32 != 0 || bits.any_later ? 1U : 0U),
          .exponent = number.top() - 64,
          .negative = number.negative};
}

bool FixedPoint::is_positive() const {
  const Magnitude number = magnitude();
  return !number.digits.empty() && !number.negative;
}

Term FixedPoint::divided_by(const FixedPoint& divisor) const {
  return quotient(magnitude(), divisor.magnitude());
}

// The divisor of a mean is mostly a count that the machine's own division takes.
Term FixedPoint::divided_by(std::int64_t count) const {
  if (count > digit_mask) return divided_by(FixedPoint(term_of_integer(count)));
  return short_quotient(magnitude(), static_cast<std::uint32_t>(count));
}

Term FixedPoint::short_quotient(const Magnitude& above, std::uint32_t below) {
  if (above.digits.empty()) return {};
  const int shift = std::countl_zero(below);
  return {leading_quotient(leading_bits(above.digits), below << shift), above.top() + shift - 95,
          above.negative};
}

Term FixedPoint::quotient(const Magnitude& above, const Magnitude& below) {
  if (above.digits.empty()) return {};
  const bool negative = above.negative != below.negative;
  if (below.digits.size() == 1) {
    const Term result = short_quotient(above, below.digits[0]);
    return {result.significand, result.exponent - below.exponent, negative};
  }
  Division division(above, below);
  std::uint64_t bits = 0;
  for (const int count : {22, 21, 21}) bits = (bits << count) | division.next_bits(count);
  return {bits | (division.exact() ? 0U : 1U), division.exponent(), negative};
}

Term FixedPoint::root_of_quotient(const FixedPoint& divisor) const {
  const Magnitude above = magnitude();
  if (above.digits.empty()) return {};
  Division division(above, divisor.magnitude());

  // The schoolbook root takes two bits a step, in pairs that end on even exponents. 60 steps give
  // more bits than rounding needs, and a remainder that still fits.
  std::uint64_t root = 0;
  std::uint64_t remainder = 0;
  for (int step = 0; step < 60; ++step) {
    remainder = (remainder << 2) | division.next_bits(division.exponent() % 2 == 0 ? 2 : 1);
    const std::uint64_t trial = (root << 2) | 1U;
    root <<= 1;
    if (remainder >= trial) {
      remainder -= trial;
      root |= 1U;
    }
  }
  return {.significand = root | (remainder == 0 && division.exact() ? 0U : 1U),
          .exponent = division.exponent() / 2};
}

void FixedPoint::write(Writer& out) const {
  const Magnitude number = magnitude();
  ByteSpan bytes = std::as_bytes(std::span(number.digits));
  int first_byte = number.exponent / 8;
  for (; !bytes.empty() && bytes.front() == std::byte{0}; ++first_byte) bytes = bytes.subspan(1);
  while (!bytes.empty() && bytes.back() == std::byte{0}) bytes = bytes.first(bytes.size() - 1);

  out.integer(number.negative ? -std::ssize(bytes) : std::ssize(bytes));
  if (bytes.empty()) return;
  out.integer(first_byte);
  out.raw(bytes);
}

void FixedPoint::merge_own(Reader& in) {
  const Term length = term_of_integer(in.integer());
  if (length.is_zero()) return;
  const int exponent = 8 * static_cast<int>(in.integer());
  add(in.raw(length.significand), exponent, length.negative);
}

}  // namespace rankwise::detail
