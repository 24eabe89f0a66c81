// Counts, sums and their quotients.
#include "rankwise/statistics/weighted_sum.hpp"

namespace rankwise::detail {
namespace {

class Count final : public Statistic {
 public:
  void add(const Elements& /*elements*/) override {}
  std::int64_t add_whole(const Blocks& blocks) override {
    if (only_sums_are_fast) return declined;
    if (!is_floating(blocks.values.dtype)) return count_kept(blocks.values);
    // A block that has a sum has no NaN.
    const std::optional<BlockSum> sum = sum_block(blocks.values, blocks.cuts[0]);
    return sum ? sum->count : declined;
  }
  void clear() override {}
  void write(Writer& /*out*/) const override {}
  void merge(const Statistic& /*other*/) override {}
  void merge(Reader& /*in*/, std::int64_t /*count*/) override {}
  std::optional<Term> value(std::int64_t count) const override { return term_of_integer(count); }
};

class Sum final : public Statistic {
 public:
  void add(const Elements& elements) override { sum_.add(elements.values); }
  std::int64_t add_whole(const Blocks& blocks) override {
    const std::optional<BlockSum> sum = sum_block(blocks.values, blocks.cuts[0]);
    if (!sum) return declined;
    sum_.add(sum->used());
    return sum->count;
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
  std::int64_t add_whole(const Blocks& blocks) override { return state_.add_whole(blocks); }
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
    above_.add(elements.values);
    below_.add(elements.partners);
  }
  std::int64_t add_whole(const Blocks& blocks) override {
    if (only_sums_are_fast) return declined;
    const std::optional<BlockSum> above = sum_block(blocks.values, blocks.cuts[0]);
    if (!above) return declined;
    const std::optional<BlockSum> below = sum_block(blocks.partners, blocks.cuts[1]);
    if (!below) return declined;
    above_.add(above->used());
    below_.add(below->used());
    return above->count;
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

constexpr KindFacts count_facts{.name = "a count",
                                .result_type = ResultType::int64,
                                .make = make_statistic<Count>,
                                .takes_shape = true};
constexpr KindFacts sum_facts{.name = "a sum",
                              .result_type = ResultType::like_input,
                              .make = make_statistic<Sum>,
                              .takes_shape = true};
constexpr KindFacts total_facts{.name = "a total",
                                .result_type = ResultType::like_input,
                                .make = make_statistic<Sum>,
                                .takes_shape = true};
constexpr KindFacts mean_facts{.name = "a mean",
                               .result_type = ResultType::float64,
                               .make = make_statistic<Mean>,
                               .takes_shape = true};
constexpr KindFacts ratio_facts{.name = "a ratio",
                                .result_type = ResultType::float64,
                                .make = make_statistic<Ratio>,
                                .takes_shape = true};

}  // namespace rankwise::detail
