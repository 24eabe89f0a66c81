// Counts, sums and their quotients.
#include "rankwise/statistics/weighted_sum.hpp"

namespace rankwise::detail {
namespace {

class Count final : public Statistic {
 public:
  void add(const Elements& /*elements*/) override {}
  void clear() override {}
  void write(Writer& /*out*/) const override {}
  void merge(const Statistic& /*other*/) override {}
  void merge(Reader& /*in*/, std::int64_t /*count*/) override {}
  std::optional<Term> value(std::int64_t count) const override { return term_of_integer(count); }
};

class Sum final : public Statistic {
 public:
  void add(const Elements& elements) override {
    for (const Term& value : elements.values) sum_.add(value);
  }
  void clear() override { sum_.clear(); }
  void write(Writer& out) const override { sum_.write(out); }
  void merge(const Statistic& other) override { sum_.merge(same_kind(this, other).sum_); }
  void merge(Reader& in, std::int64_t /*count*/) override { sum_.merge(in); }
  std::optional<Term> value(std::int64_t /*count*/) const override { return sum_.value(); }

 private:
  ExactSum sum_;
};

class Mean final : public Statistic {
 public:
  void add(const Elements& elements) override { state_.add(elements); }
  void clear() override { state_.clear(); }
  void write(Writer& out) const override { state_.write(out); }
  void merge(const Statistic& other) override { state_.merge(same_kind(this, other).state_); }
  // Merging means is most of the work of a sync over many ranks.
  [[gnu::flatten]] void merge(Reader& in, std::int64_t count) override { state_.merge(in, count); }
  std::optional<Term> value(std::int64_t count) const override {
    if (count == 0) return std::nullopt;
    return state_.mean();
  }

 private:
  WeightedSum state_;
};

class Ratio final : public Statistic {
 public:
  void add(const Elements& elements) override {
    for (const Term& value : elements.values) above_.add(value);
    for (const Term& value : elements.partners) below_.add(value);
  }
  void clear() override {
    above_.clear();
    below_.clear();
  }
  void write(Writer& out) const override {
    above_.write(out);
    below_.write(out);
  }
  void merge(const Statistic& other) override {
    above_.merge(same_kind(this, other).above_);
    below_.merge(same_kind(this, other).below_);
  }
  void merge(Reader& in, std::int64_t /*count*/) override {
    above_.merge(in);
    below_.merge(in);
  }
  std::optional<Term> value(std::int64_t /*count*/) const override {
    const Term above = above_.value();
    const Term below = below_.value();
    if (above.is_zero() && below.is_zero()) return std::nullopt;
    if (above.is_nan() || below.is_nan() || (!above.is_finite() && !below.is_finite()))
      return term_nan;
    const bool negative = above.negative != (below.negative && !below.is_zero());
    if (!above.is_finite() || below.is_zero())
      return Term{.negative = negative, .form = Term::Form::infinite};
    if (!below.is_finite()) return Term{};
    return above_.finite_part().divided_by(below_.finite_part());
  }

 private:
  ExactSum above_;
  ExactSum below_;
};

}  // namespace

constexpr KindFacts count_facts{"a count", ResultType::int64, make_statistic<Count>, std::nullopt,
                                Needs::their_sum};
constexpr KindFacts sum_facts{"a sum", ResultType::like_input, make_statistic<Sum>, std::nullopt,
                              Needs::their_sum};
constexpr KindFacts total_facts{"a total", ResultType::like_input, make_statistic<Sum>,
                                std::nullopt, Needs::their_sum};
constexpr KindFacts mean_facts{"a mean", ResultType::float64, make_statistic<Mean>, std::nullopt,
                               Needs::their_sum};
constexpr KindFacts ratio_facts{"a ratio", ResultType::float64, make_statistic<Ratio>};

}  // namespace rankwise::detail
