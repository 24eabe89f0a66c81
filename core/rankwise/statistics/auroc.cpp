#include <utility>

#include "rankwise/statistics/scored_samples.hpp"

namespace rankwise::detail {
namespace {

// The chance that a positive outscores a negative, where a tie counts half. It takes the scores of
// one column in ascending order, in which the negatives of a tie come first.
class Area {
 public:
  void add(const Score& next, std::int64_t copies) {
    if (tie_ && std::is_neq(compare(*tie_, next.score))) end_tie();
    const Term times = term_of_integer(copies);
    if (next.positive) {
      latest_positives_.add_product(next.weight, times);
      if (tie_) tied_positives_.add_product(next.weight, times);
    } else {
      if (after_positive_) count_wins();
      negatives_.add_product(next.weight, times);
      tied_negatives_.add_product(next.weight, {times.significand, -1, /*negative=*/true});
      tie_ = next.score;
    }
    after_positive_ = next.positive;
  }

  /// Adds the area, if there is one, and is then ready for the next column.
  void finish(MeanOfColumns& mean) {
    end_tie();
    count_wins();
    FixedPoint pairs;
    pairs.add_product(positives_, negatives_);
    if (pairs.is_positive()) mean.add(wins_.divided_by(pairs), positives_);
    for (FixedPoint* sum : {&wins_, &positives_, &negatives_}) sum->clear();
  }

 private:
  // Here a tie counts as a whole win.
  void count_wins() {
    wins_.add_product(latest_positives_, negatives_);
    positives_.add(latest_positives_);
    latest_positives_.clear();
  }
  // And here half of that is taken back.
  void end_tie() {
    if (after_positive_) {
      wins_.add_product(tied_positives_, tied_negatives_);
      tied_positives_.clear();
    }
    tied_negatives_.clear();
    tie_.reset();
  }

  FixedPoint wins_;
  FixedPoint positives_;
  FixedPoint negatives_;
  FixedPoint latest_positives_;  // Since the last negative. They are not in positives_ yet.
  bool after_positive_ = false;
  std::optional<Term> tie_;  // The latest score, if a negative has it.
  FixedPoint tied_positives_;
  FixedPoint tied_negatives_;  // Times -1/2.
};

class Auroc final : public ScoredSamples {
 public:
  using ScoredSamples::ScoredSamples;

  std::optional<Term> value(std::int64_t /*count*/) const override {
    MeanOfColumns mean(average());
    bool has_nan = false;
    std::int32_t column = 0;
    Area area;
    scores().for_each([&](const Counted<Score>& entry) {
      has_nan = has_nan || entry.item.score.is_nan();
      if (has_nan) return;
      if (std::exchange(column, entry.item.column) != entry.item.column) area.finish(mean);
      area.add(entry.item, entry.copies);
    });
    if (has_nan) return term_nan;
    area.finish(mean);
    return mean.value();
  }
};

}  // namespace

constexpr KindFacts auroc_facts{.name = "an auroc",
                                .result_type = ResultType::float64,
                                .make = make_statistic<Auroc>,
                                .parameters = std::span(ScoredSamples::parameters).first(1),
                                .needs = Needs::to_hold_elements,
                                .depends_on_row_length = true};
constexpr KindFacts averaged_auroc_facts{.name = "an auroc",
                                         .result_type = ResultType::float64,
                                         .make = make_statistic<Auroc>,
                                         .parameters = ScoredSamples::parameters,
                                         .needs = Needs::to_hold_elements,
                                         .depends_on_row_length = true};

}  // namespace rankwise::detail
