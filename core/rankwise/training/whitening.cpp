#include "rankwise/training/whitening.hpp"

#include <algorithm>

#include "rankwise/data/blocks.hpp"
#include "rankwise/numeric/block_scores.hpp"
#include "rankwise/numeric/fixed_point.hpp"

namespace rankwise::detail {
namespace {

// NaN if the mean or the variance is not finite.
Term scale_of(const Term& mean, const Term& variance, const Term& epsilon) {
  if (!mean.is_finite() || !variance.is_finite()) return term_nan;
  FixedPoint square(epsilon);
  square.add(variance);
  return rounded(square.root_of_quotient(FixedPoint(term_one)));
}

Term exact_score(const Term& value, const Term& mean, const Term& scale) {
  if (scale.is_nan()) return term_nan;
  if (!value.is_finite() || scale.is_zero()) return {};
  FixedPoint centred(value);
  centred.add(-mean);
  return centred.divided_by(FixedPoint(scale));
}

}  // namespace

Whitening::Whitening(const VerbCall& call) : dtype_(call.values().dtype()), nan_(call.nan) {
  const auto size = static_cast<std::size_t>(call.values().size());
  elements_.resize(size * size_of(dtype_));
  call.values().copy_to(elements_.data());
  if (call.mask() == nullptr) return;
  mask_.resize(size);
  BlockReader mask(call.mask(), call.values().shape());
  for (std::size_t first = 0; first < size; first += largest_block) {
    const std::size_t taken = std::min(size - first, largest_block);
    std::copy_n(mask.next_as_mask(taken), taken, &mask_[first]);
  }
}

std::vector<double> Whitening::results(const Term& mean, const Term& variance,
                                       const Term& epsilon) const {
  const Term scale = scale_of(mean, variance, epsilon);
  const std::size_t element_size = size_of(dtype_);
  std::vector<double> all(elements_.size() / element_size);
  for (std::size_t first = 0; first < all.size(); first += largest_block) {
    const auto scores = std::span(all).subspan(first, std::min(all.size() - first, largest_block));
    const Block block{&elements_[first * element_size], scores.size(),
                      mask_.empty() ? nullptr : &mask_[first]};
    widen_to_doubles({block, dtype_}, scores.data());
    standardize(scores, to_double(mean), to_double(scale));
    for (std::size_t i = 0; i < scores.size(); ++i) {
      // By its bits, since -ffast-math takes no number for NaN. No branch hangs on the mask.
      const std::uint64_t bits = std::bit_cast<std::uint64_t>(scores[i]) * (block.keeps(i) ? 1 : 0);
      scores[i] = std::bit_cast<double>(bits);
      if (term_of_float_bits<11, 52>(bits).is_finite()) continue;
      const Term value = TermReader(View(block.elements + (i * element_size), dtype_, {})).next();
      const bool skipped = nan_ == Nan::skip && value.is_nan();
      scores[i] = to_double(skipped ? Term{} : exact_score(value, mean, scale));
    }
  }
  return all;
}

}  // namespace rankwise::detail
