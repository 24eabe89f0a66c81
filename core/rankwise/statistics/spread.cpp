// The textbook one-pass formula cancels catastrophically in floating point. On exact moments it is
// simply right.
#include "rankwise/base/limits.hpp"
#include "rankwise/statistics/weighted_sum.hpp"

namespace rankwise::detail {
namespace {

template <bool Root>
class Spread final : public Statistic {
 public:
  explicit Spread(double correction) : correction_(term_of_double(correction)) {}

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
    return Root ? above.root_of_quotient(below) : above.divided_by(below);
  }

 private:
  Term correction_;
  WeightedSum first_;
  FixedPoint squares_;
  FixedPoint squared_weights_;
};

constexpr Parameter correction{"correction", 0, limits::elements, /*whole=*/true};

}  // namespace

constexpr KindFacts var_facts{"a var", ResultType::float64, make_statistic<Spread<false>>,
                              correction};
constexpr KindFacts std_facts{"a std", ResultType::float64, make_statistic<Spread<true>>,
                              correction};

}  // namespace rankwise::detail
