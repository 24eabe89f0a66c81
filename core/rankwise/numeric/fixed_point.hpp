#pragma once

#include <compare>
#include <cstdint>

#include "rankwise/base/wire.hpp"
#include "rankwise/numeric/small_vector.hpp"
#include "rankwise/numeric/term.hpp"

namespace rankwise::detail {

/// A superaccumulator: a signed binary number that is as wide as its terms need.
///
/// Each limb holds a 32-bit digit in 64 bits. The spare bits let carries wait, so an addition
/// touches three limbs and no more. Only the limbs in use are stored: typical sums take four, and
/// products across the whole range of float64 about 135.
class FixedPoint {
 public:
  FixedPoint() = default;
  /// The term must be finite, here and below.
  explicit FixedPoint(const Term& term) { add(term); }

  void add(const Term& term) { add(term.significand, term.exponent, term.negative); }
  /// Adds ±magnitude × 2^exponent.
  [[gnu::always_inline]] void add(std::uint64_t magnitude, int exponent, bool negative) {
    if (magnitude == 0) return;
    const int limb = exponent >> 5;
    const int shift = exponent & 31;
    if (limb < first_limb_ || limb + 3 > end_limb()) cover(limb, limb + 3);

    const std::uint64_t upper = magnitude >> (32 - shift);
    const std::int64_t sign = negative ? -1 : 1;
    std::int64_t* const digits = &limbs_[static_cast<std::size_t>(limb - first_limb_)];
    digits[0] += sign * static_cast<std::uint32_t>(magnitude << shift);
    digits[1] += sign * static_cast<std::uint32_t>(upper);
    digits[2] += sign * static_cast<std::uint32_t>(upper >> 32);
    if (++additions_since_carry_ == additions_between_carries) carry();
  }

  void add(const FixedPoint& other);

  /// Each adds the exact product.
  void add_product(const Term& left, const Term& right);
  void add_product(const Term& left, const Term& middle, const Term& right);
  void add_product(const FixedPoint& left, const FixedPoint& right);

  void negate();

  void clear();

  /// The value to 64 bits, rounded to odd, so that rounding it again to float64 or narrower gives
  /// what rounding the exact value would. It is exact whenever 64 bits suffice.
  Term value() const;
  bool is_positive() const;
  /// The quotient, rounded to odd likewise. The divisor must not be zero.
  Term divided_by(const FixedPoint& divisor) const;
  Term divided_by(std::int64_t count) const;
  /// The square root of the quotient, rounded to odd likewise. The quotient must not be negative.
  Term root_of_quotient(const FixedPoint& divisor) const;

  /// Writes the value trimmed to the bytes in use. Equal values give equal bytes.
  void write(Writer& out) const;
  /// Adds a value that write() wrote, and tells how that value compares with zero.
  std::strong_ordering merge(Reader& in) {
    const std::int64_t signed_length = in.integer();
    if (signed_length == 0) return std::strong_ordering::equal;
    const Term length = term_of_integer(signed_length);
    const std::int64_t first_byte = in.integer();
    const ByteSpan bytes = in.raw(length.significand);
    in.require(first_byte >= lowest_byte && first_byte <= highest_byte - std::ssize(bytes),
               "a sum is out of range");
    in.require(bytes.back() != std::byte{0}, "a sum is not trimmed");

    add(bytes, 8 * static_cast<int>(first_byte), length.negative);
    return signed_length <=> 0;
  }
  /// The same for bytes that never left this process. Merges may have taken them past the range
  /// of a message.
  void merge_own(Reader& in);

 private:
  struct Magnitude;
  class Division;

  // A limb has room for 2^31 digits. Carrying far sooner costs nothing, and tests get to see it.
  static constexpr int additions_between_carries = 1 << 20;

  // What a message may hold, in bytes from the binary point: 2^64 products of any three float64.
  static constexpr int lowest_byte = -403;
  static constexpr int highest_byte = 392;

  int end_limb() const { return first_limb_ + static_cast<int>(limbs_.size()); }
  // Little-endian, and not empty.
  void add(ByteSpan bytes, int exponent, bool negative) {
    if (bytes.size() > 8) {
      add_long(bytes, exponent, negative);
    } else {
      add(word_of(bytes), exponent, negative);
    }
  }
  void add_long(ByteSpan bytes, int exponent, bool negative);
  void cover(int first, int end);
  void carry();
  Magnitude magnitude() const;
  static Term quotient(const Magnitude& above, const Magnitude& below);
  static Term short_quotient(const Magnitude& above, std::uint32_t below);

  SmallVector<std::int64_t, 6> limbs_;  // limbs_[i] is worth 2^(32 × (first_limb_ + i)).
  int first_limb_ = 0;
  int additions_since_carry_ = 0;
};

}  // namespace rankwise::detail
