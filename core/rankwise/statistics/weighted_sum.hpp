#pragma once

#include <compare>
#include <cstdint>
#include <utility>

#include "rankwise/numeric/exact_sum.hpp"
#include "rankwise/statistics/statistic.hpp"

namespace rankwise::detail {

/// Σwx and Σw. Most elements have no weight, and then their count stands for Σw, on the wire too.
class WeightedSum {
 public:
  void add(const Elements& elements) {
    for (std::size_t i = 0; i < elements.weights.size(); ++i) {
      sum_.add(elements.values[i], elements.weights[i]);
      given_weight_.add(elements.weights[i]);
      has_weights_ = true;
    }
    if (!elements.weights.empty()) return;
    sum_.add(elements.values);
    unweighted_ += elements.count;
  }
  /// As Statistic::add_whole.
  std::int64_t add_whole(const Blocks& blocks) {
    if (!blocks.weighted()) {
      const std::optional<BlockSum> sum = sum_block(blocks.values, blocks.cuts[0]);
      if (!sum) return declined;
      add({sum->count, sum->used()});
      return sum->count;
    }
    if (only_sums_are_fast) return declined;
    const auto sums = sum_weighted_block(blocks.values, blocks.weights, blocks.cuts);
    if (!sums) return declined;
    sum_.add(sums->products.used());
    for (const Term& part : sums->weights.used()) given_weight_.add(part);
    has_weights_ = has_weights_ || sums->weights.count > 0;
    return sums->weights.count;
  }
  void clear() {
    sum_.clear();
    unweighted_ = 0;
    if (std::exchange(has_weights_, false)) given_weight_.clear();
  }
  void write(Writer& out) const {
    sum_.write(out);
    has_weights_ ? weight().write(out) : out.integer(0);
  }
  void merge(const WeightedSum& other) {
    sum_.merge(other.sum_);
    unweighted_ += other.unweighted_;
    has_weights_ = has_weights_ || other.has_weights_;
    given_weight_.add(other.given_weight_);
  }
  void merge(Reader& in, std::int64_t count) {
    sum_.merge(in);
    const std::strong_ordering sign = given_weight_.merge(in);
    if (std::is_eq(sign)) {
      unweighted_ += count;
      return;
    }
    has_weights_ = true;
    in.require(count > 0 && std::is_gt(sign), "a mean's weight does not fit its count");
  }

  const ExactSum& sum() const { return sum_; }
  FixedPoint weight() const {
    FixedPoint all = given_weight_;
    all.add(term_of_integer(unweighted_));
    return all;
  }
  /// It must have elements.
  Term mean() const {
    return has_weights_ ? sum_.divided_by(weight()) : sum_.divided_by(unweighted_);
  }

 private:
  ExactSum sum_;
  std::int64_t unweighted_ = 0;
  bool has_weights_ = false;
  FixedPoint given_weight_;
};

}  // namespace rankwise::detail
