// The textbook one-pass formula cancels catastrophically in floating point. On exact moments it is
// simply right.
#include "rankwise/base/limits.hpp"
#include "rankwise/statistics/weighted_sum.hpp"

namespace rankwise::detail {
namespace {

enum class SpreadResult : std::uint8_t { variance, deviation, standard_error };

class Spread final : public Statistic {
 public:
  Spread(SpreadResult result, double correction)
      : result_(result), correction_(term_of_double(correction)) {}

  void add(const Elements& elements) override {
    first_.add(elements);
    if (elements.weights.empty()) squared_weights_.add(term_of_integer(elements.count));
    for (const Term& weight : elements.weights) squared_weights_.add_product(weight, weight);
    for (std::size_t i = 0; i < elements.values.size(); ++i) {
      const Term& value = elements.values[i];
      if (!value.is_finite()) continue;
      if (elements.weights.empty()) {
        squares_.add_product(value, value);
      } else {
        squares_.add_product(value, value, elements.weights[i]);
      }
    }
  }
  std::int64_t add_whole(const Blocks& blocks) override {
    if (only_sums_are_fast || blocks.weighted()) return declined;
    const std::optional<BlockSum> squares = sum_squared_block(blocks.values, blocks.cuts[1]);
    if (!squares) return declined;
    const std::int64_t count = first_.add_whole(blocks);
    if (count == declined) return declined;
    for (const Term& part : squares->used()) squares_.add(part);
    squared_weights_.add(term_of_integer(count));
    return count;
  }
  void clear() override {
    first_.clear();
    squares_.clear();
    squared_weights_.clear();
  }
  void write(Writer& out) const override {
    first_.write(out);
    squares_.write(out);
    squared_weights_.write(out);
  }
  void merge(const Statistic& other) override {
    const Spread& spread = same_kind(this, other);
    first_.merge(spread.first_);
    squares_.add(spread.squares_);
    squared_weights_.add(spread.squared_weights_);
  }
  void merge(Reader& in, std::int64_t count) override {
    first_.merge(in, count);
    squares_.merge(in);
    squared_weights_.merge(in);
  }

  // (Σw Σwx² - (Σwx)²) / ((Σw)² - correction × Σw²), which no scaling of the weights changes.
  std::optional<Term> value(std::int64_t /*count*/) const override {
    const FixedPoint weight = first_.weight();
    FixedPoint below;
    below.add_product(weight, weight);
    below.add_product(FixedPoint(-correction_), squared_weights_);
    if (!below.is_positive()) return std::nullopt;
    if (!first_.sum().value().is_finite()) return term_nan;

    FixedPoint above;
    above.add_product(first_.sum().finite_part(), first_.sum().finite_part());
    above.negate();
    above.add_product(weight, squares_);
    if (!above.is_positive()) return Term{};
    if (result_ == SpreadResult::variance) return above.divided_by(below);
    if (result_ == SpreadResult::deviation) return above.root_of_quotient(below);

    // The variance over the effective number of elements, (Σw)² / Σw².
    FixedPoint squared_weight;
    squared_weight.add_product(weight, weight);
    FixedPoint scaled_above;
    scaled_above.add_product(above, squared_weights_);
    FixedPoint scaled_below;
    scaled_below.add_product(below, squared_weight);
    // Only a forged state has such weights.
    if (!scaled_above.is_positive() || !scaled_below.is_positive()) return std::nullopt;
    return scaled_above.root_of_quotient(scaled_below);
  }
  std::optional<Term> digest() const override { return squares_.value(); }

 private:
  SpreadResult result_;
  Term correction_;
  WeightedSum first_;
  FixedPoint squares_;
  FixedPoint squared_weights_;
};

template <SpreadResult Result>
std::unique_ptr<Statistic> make_spread(std::span<const double> parameters) {
  return std::make_unique<Spread>(Result, parameters.front());
}

constexpr std::array correction{Parameter{"correction", 0, limits::elements, /*whole=*/true}};

}  // namespace

constexpr KindFacts var_facts{.name = "a var",
                              .result_type = ResultType::float64,
                              .make = make_spread<SpreadResult::variance>,
                              .parameters = correction,
                              .takes_shape = true};
constexpr KindFacts std_facts{.name = "a std",
                              .result_type = ResultType::float64,
                              .make = make_spread<SpreadResult::deviation>,
                              .parameters = correction,
                              .takes_shape = true};
constexpr KindFacts sem_facts{.name = "a sem",
                              .result_type = ResultType::float64,
                              .make = make_spread<SpreadResult::standard_error>,
                              .parameters = correction,
                              .takes_shape = true};

}  // namespace rankwise::detail
