// Top-k accuracy is the mean of hits, so its state does not grow with the classes. Of two equal
// scores the higher class comes first, as in scikit-learn.
#include "rankwise/base/limits.hpp"
#include "rankwise/numeric/block_ranks.hpp"
#include "rankwise/statistics/row_statistic.hpp"
#include "rankwise/statistics/weighted_sum.hpp"

namespace rankwise::detail {
namespace {

// Each of these counts the classes that come before the label, or gives nothing if there is a NaN.

std::optional<std::int64_t> place_by_terms(const View& scores, std::int64_t label) {
  const View own = scores[label];
  const Term pivot = TermReader(own).next();
  TermReader terms(scores);
  std::int64_t place = 0;
  for (std::int64_t other = 0; other < scores.size(); ++other) {
    const Term score = terms.next();
    if (score.is_nan()) return std::nullopt;
    const std::strong_ordering order = sort_order(score, pivot);
    const bool tied = std::is_eq(order) || (score.is_zero() && pivot.is_zero());
    if (tied ? other > label : std::is_gt(order)) ++place;
  }
  return place;
}

template <class Key>
std::optional<std::int64_t> place_by_blocks(const View& scores, std::int64_t label, Key infinity) {
  const Key pivot = element_at<Key>(scores[label].data(), 0);
  BlockReader blocks(&scores, scores.shape());
  std::int64_t place = 0;
  for (std::int64_t first = 0; first < scores.size();) {
    const bool after_label = first > label;
    const std::int64_t end = after_label ? scores.size() : label + 1;
    const std::int64_t size = std::min<std::int64_t>(end - first, largest_block);
    const std::optional<std::int64_t> above =
        count_above(blocks.next(static_cast<std::size_t>(size)), pivot, after_label, infinity);
    if (!above) return std::nullopt;
    place += *above;
    first += size;
  }
  return place;
}

std::optional<std::int64_t> place_of_label(const View& scores, std::int64_t label) {
  if (only_sums_are_fast || chosen_path() == Path::scalar) return place_by_terms(scores, label);
  switch (scores.dtype()) {
    case DType::float16: return place_by_blocks<std::int16_t>(scores, label, 0x7C00);
    case DType::bfloat16: return place_by_blocks<std::int16_t>(scores, label, 0x7F80);
    case DType::float32: return place_by_blocks<std::int32_t>(scores, label, 0x7F800000);
    case DType::float64: return place_by_blocks<std::int64_t>(scores, label, 0x7FF0000000000000);
    default: return place_by_terms(scores, label);
  }
}

class TopK final : public RowStatistic {
 public:
  explicit TopK(std::span<const double> parameters)
      : classes_(static_cast<std::int64_t>(parameters[0])),
        k_(static_cast<std::int64_t>(parameters[1])) {}

  const Term* invalid_label(const Term& /*score*/, const Term& label) const override {
    return class_of(label, classes_) ? nullptr : &label;
  }
  void add_row(const SampleRow& row) override {
    const std::optional<std::int64_t> place =
        place_of_label(row.values, to_int64(*row.label).value_or(0));
    const Term hit = place ? term_of_integer(*place < k_) : term_nan;
    hits_.add({.count = 1,
               .values = {&hit, 1},
               .weights = {row.weight, row.weight != nullptr ? 1U : 0U}});
  }
  void clear() override { hits_.clear(); }
  void write(Writer& out) const override { hits_.write(out); }
  void merge(const Statistic& other) override { hits_.merge(same_kind(this, other).hits_); }
  void merge(Reader& in, std::int64_t count) override { hits_.merge(in, count); }
  std::optional<Term> value(std::int64_t count) const override {
    if (count == 0) return std::nullopt;
    return hits_.mean();
  }

 private:
  std::int64_t classes_;
  std::int64_t k_;
  WeightedSum hits_;
};

constexpr std::array top_k_parameters{Parameter{"classes", 1, limits::classes, /*whole=*/true},
                                      Parameter{"k", 1, limits::classes, /*whole=*/true}};

}  // namespace

constexpr KindFacts top_k_facts{.name = "a top_k",
                                .result_type = ResultType::float64,
                                .make = make_statistic<TopK>,
                                .parameters = top_k_parameters,
                                .needs = Needs::whole_rows,
                                .depends_on_row_length = true};

}  // namespace rankwise::detail
