#include "rankwise/numeric/exact_sum.hpp"

namespace rankwise::detail {

void ExactSum::clear() {
  finite_.clear();
  seen_ = 0;
}

Term ExactSum::with_specials(const Term& finite) const {
  const bool above = (seen_ & plus_infinity) != 0;
  const bool below = (seen_ & minus_infinity) != 0;
  if ((seen_ & nan) != 0 || (above && below)) return term_nan;
  if (above || below) return {.negative = below, .form = Term::Form::infinite};
  return seen_ == minus_zero ? Term{.negative = true} : finite;
}

void ExactSum::write(Writer& out) const {
  // -0 matters only on its own, and a sum of a whole block does not tell of it otherwise.
  out.varint(seen_ == minus_zero ? seen_ : seen_ & ~unsigned{minus_zero});
  finite_.write(out);
}

}  // namespace rankwise::detail
