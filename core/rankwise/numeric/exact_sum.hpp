#pragma once

#include <cstdint>
#include <span>

#include "rankwise/base/wire.hpp"
#include "rankwise/numeric/fixed_point.hpp"
#include "rankwise/numeric/term.hpp"

namespace rankwise::detail {

/// A sum with no rounding, so that merging is associative and commutative.
///
/// Special values follow IEEE 754: any NaN, or infinities of both signs, give NaN; and a sum is -0
/// only if it has terms and all of them are -0.
class ExactSum {
 public:
  void add(const Term& value) {
    if (note_form(value)) finite_.add(value);
  }
  void add(std::span<const Term> values) {
    for (const Term& value : values) add(value);
  }
  /// Adds value × weight. The weight is finite and above zero.
  void add(const Term& value, const Term& weight) {
    if (note_form(value)) finite_.add_product(value, weight);
  }
  void clear();

  Term value() const { return with_specials(finite_.value()); }
  /// Whether every term is.
  bool is_finite() const { return seen_ < plus_infinity; }
  /// The sum of the terms that are finite.
  const FixedPoint& finite_part() const { return finite_; }
  /// The divisor must be above zero.
  Term divided_by(const auto& divisor) const { return with_specials(finite_.divided_by(divisor)); }

  void write(Writer& out) const;
  void merge(const ExactSum& other) {
    seen_ |= other.seen_;
    finite_.add(other.finite_);
  }
  void merge(Reader& in) {
    seen_ |= static_cast<unsigned>(in.count((2 * nan) - 1));
    finite_.merge(in);
  }

 private:
  enum Seen : std::uint8_t {
    minus_zero = 1,
    other_finite = 2,
    plus_infinity = 4,
    minus_infinity = 8,
    nan = 16,
  };

  // Returns whether the value is finite.
  bool note_form(const Term& value) {
    if (value.is_finite()) {
      seen_ |= value.negative && value.significand == 0 ? minus_zero : other_finite;
      return true;
    }
    const Seen infinity = value.negative ? minus_infinity : plus_infinity;
    seen_ |= value.is_nan() ? nan : infinity;
    return false;
  }
  Term with_specials(const Term& finite) const;

  FixedPoint finite_;
  unsigned seen_ = 0;
};

}  // namespace rankwise::detail
