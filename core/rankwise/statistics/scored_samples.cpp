#include "rankwise/statistics/scored_samples.hpp"

namespace rankwise::detail {

void MeanOfColumns::add(const Term& result, const FixedPoint& positives) {
  const FixedPoint weight = by_support_ ? positives : FixedPoint(term_one);
  sum_.add_product(FixedPoint(rounded(result)), weight);
  weight_.add(weight);
}

std::optional<Term> MeanOfColumns::value() const {
  return weight_.is_positive() ? std::optional(sum_.divided_by(weight_)) : std::nullopt;
}

std::optional<Term> MeanOfColumns::value_over(std::int64_t columns) const {
  return by_support_ || !weight_.is_positive() ? value() : sum_.divided_by(columns);
}

ScoredSamples::ScoredSamples(std::span<const double> given)
    : columns_(static_cast<std::int64_t>(given[0])), has_label_for_each_score_(columns_ == 1) {
  if (given.size() == 1) return;
  if (static_cast<std::int64_t>(given[1]) > 1) has_label_for_each_score_ = true;
  if (average_numbered(given[2]) == Average::weighted) average_ = Average::weighted;
}

const Term* ScoredSamples::invalid_label(const Term& /*score*/, const Term& label) const {
  return class_of(label, has_label_for_each_score_ ? 2 : columns_) ? nullptr : &label;
}

void ScoredSamples::add(const Elements& elements) {
  for (std::size_t i = 0; i < elements.values.size(); ++i) {
    const Term& score = elements.values[i];
    const std::int64_t column = elements.positions[i] % columns_;
    const bool positive =
        to_int64(elements.partners[i]) == (has_label_for_each_score_ ? 1 : column);
    // -0 ties with 0.
    scores_.add({score.is_zero() ? Term{} : score, elements.weight(i),
                 static_cast<std::int32_t>(column), positive});
  }
}

void ScoredSamples::merge(Reader& in, std::int64_t count) {
  scores_.merge(in, count, [&](const Score& score) {
    in.require(score.column < columns_, "a number is out of range");
    in.require(score.weight.significand != 0 && !score.weight.negative,
               "a score's weight is not above zero");
    require_trimmed(in, score.score);
    require_trimmed(in, score.weight);
  });
}

// Squares, since the probabilities of every sample add up to 1.
std::optional<Term> ScoredSamples::digest() const {
  FixedPoint sum;
  scores_.for_each([&sum](const Counted<Score>& entry) {
    const Term copies = term_of_integer(entry.copies);
    sum.add_product(entry.item.score, entry.item.score, copies);
    if (entry.item.positive) sum.add_product(entry.item.weight, copies);
  });
  return sum.value();
}

}  // namespace rankwise::detail
