#include <utility>
#include <vector>

#include "rankwise/statistics/scored_samples.hpp"

namespace rankwise::detail {
namespace {

// The mean, over one column's positives, of the precision with each one's score as the threshold.
// It is shown all the scores, and then takes them in ascending order.
//
// Each precision is rounded to float64. Their exact sum would have a denominator that grows with
// every score, and so take quadratic time.
class PrecisionCurve {
 public:
  void include(const Score& next, std::int64_t copies) {
    all_left_.add_product(next.weight, term_of_integer(copies));
    if (next.positive) positives_left_.add_product(next.weight, term_of_integer(copies));
  }

  void pass(const Score& next, std::int64_t copies) {
    if (!threshold_) positives_ = positives_left_;
    if (!threshold_ || std::is_neq(compare(*threshold_, next.score))) {
      threshold_ = next.score;
      precision_.reset();
      tied_negatives_.clear();
    }
    const Term times = term_of_integer(copies);
    if (next.positive) {
      if (!precision_) precision_ = precision_at_threshold();
      sum_.add_product(*precision_, next.weight, times);
      positives_left_.add_product(next.weight, -times);
    } else {
      tied_negatives_.add_product(next.weight, times);
    }
    all_left_.add_product(next.weight, -times);
  }

  void finish(MeanOfColumns& mean) const {
    if (positives_.is_positive()) mean.add(sum_.divided_by(positives_), positives_);
  }

 private:
  // For the first positive of a tie. The tie's negatives have been passed, but reach it too.
  Term precision_at_threshold() const {
    FixedPoint reaching = all_left_;
    reaching.add(tied_negatives_);
    return rounded(positives_left_.divided_by(reaching));
  }

  FixedPoint all_left_;  // The weight that has not been passed.
  FixedPoint positives_left_;
  FixedPoint positives_;
  std::optional<Term> threshold_;  // The latest score that was passed.
  FixedPoint tied_negatives_;
  std::optional<Term> precision_;  // At the threshold, once a positive has needed it.
  FixedPoint sum_;
};

class AveragePrecision final : public ScoredSamples {
 public:
  using ScoredSamples::ScoredSamples;

  // One sample alone has an average precision of 1 whatever its score. With no value here, the
  // check of an evaluation's copies compares their states instead.
  std::optional<Term> value(std::int64_t /*count*/) const override { return std::nullopt; }
  Details details() const override {
    Details details;
    if (const std::optional<Term> result = mean())
      details.named.emplace_back("", to_double(*result));
    return details;
  }

 private:
  std::optional<Term> mean() const {
    std::vector<PrecisionCurve> curves;  // Of the columns that have scores.
    bool has_nan = false;
    std::int32_t column = -1;
    scores().for_each([&](const Counted<Score>& entry) {
      has_nan = has_nan || entry.item.score.is_nan();
      if (std::exchange(column, entry.item.column) != entry.item.column) curves.emplace_back();
      curves.back().include(entry.item, entry.copies);
    });
    if (has_nan) return term_nan;

    std::size_t begun = 0;
    column = -1;
    scores().for_each([&](const Counted<Score>& entry) {
      if (std::exchange(column, entry.item.column) != entry.item.column) ++begun;
      curves[begun - 1].pass(entry.item, entry.copies);
    });
    MeanOfColumns results(average());
    for (const PrecisionCurve& curve : curves) curve.finish(results);
    return has_label_for_each_score() ? results.value_over(columns()) : results.value();
  }
};

}  // namespace

constexpr KindFacts average_precision_facts{.name = "an average precision",
                                            .result_type = ResultType::float64,
                                            .make = make_statistic<AveragePrecision>,
                                            .parameters = ScoredSamples::parameters,
                                            .needs = Needs::to_hold_elements,
                                            .depends_on_row_length = true};

}  // namespace rankwise::detail
