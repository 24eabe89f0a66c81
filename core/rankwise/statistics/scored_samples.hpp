// The state that AUROC and average precision share.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <span>

#include "rankwise/base/limits.hpp"
#include "rankwise/numeric/fixed_point.hpp"
#include "rankwise/statistics/average_parameter.hpp"
#include "rankwise/statistics/multiset.hpp"
#include "rankwise/statistics/statistic.hpp"

namespace rankwise::detail {

/// One sample's score for one class.
struct Score {
  Term score;
  Term weight;
  std::int32_t column;
  bool positive;

  static constexpr std::size_t most_bytes = 4 + (2 * most_bytes_of_term);

  std::strong_ordering operator<=>(const Score& other) const {
    if (column != other.column) return column <=> other.column;
    if (const auto order = sort_order(score, other.score); std::is_neq(order)) return order;
    if (positive == other.positive) return compare(weight, other.weight);
    return positive ? std::strong_ordering::greater : std::strong_ordering::less;
  }
  // A column takes 24 bits.
  std::uint64_t key() const {
    return (static_cast<std::uint64_t>(column) << 40) | (sort_key(score) >> 24);
  }
  void write(RunWriter& out) const {
    out.count((2 * column) + (positive ? 1 : 0));
    write_term(out, score);
    write_term(out, weight);
  }
  static Score read(auto& in) {
    const std::int64_t tag = in.count((2 * limits::classes) - 1);
    return {read_term(in), read_term(in), static_cast<std::int32_t>(tag / 2), tag % 2 == 1};
  }
};
static_assert(limits::classes <= 1 << 24);

/// The exact mean of the columns' results, each rounded first.
class MeanOfColumns {
 public:
  explicit MeanOfColumns(Average average) : by_support_(average == Average::weighted) {}

  void add(const Term& result, const FixedPoint& positives);
  /// Nothing if no column was added.
  std::optional<Term> value() const;
  /// Where those of the `columns` that were not added have a result of 0, and no positives.
  std::optional<Term> value_over(std::int64_t columns) const;

 private:
  bool by_support_;
  FixedPoint sum_;
  FixedPoint weight_;
};

/// Every score, with whether its sample is a positive for its column. A single column scores class
/// 1 of two. Of several, each has a label of its own, or else scores one class against the rest.
class ScoredSamples : public Statistic {
 public:
  static constexpr std::array parameters{
      Parameter{"scores a sample", 1, limits::classes, /*whole=*/true},
      Parameter{"labels a sample", 1, limits::classes, /*whole=*/true},
      average_parameter(Average::macro, Average::weighted)};

  /// The first parameter alone stands for one label a sample, and Average::macro.
  explicit ScoredSamples(std::span<const double> given);

  const Term* invalid_label(const Term& score, const Term& label) const final;
  void add(const Elements& elements) final;
  void clear() final { scores_.clear(); }
  void write(Writer& out) const final { scores_.write(out); }
  void merge(const Statistic& other) final { scores_.merge(same_kind(this, other).scores_); }
  void merge(Reader& in, std::int64_t count) final;
  std::optional<Term> digest() const final;

 protected:
  /// By column, and then ascending. The negatives of a tie come first.
  const Multiset<Score>& scores() const { return scores_; }
  std::int64_t columns() const { return columns_; }
  bool has_label_for_each_score() const { return has_label_for_each_score_; }
  Average average() const { return average_; }

 private:
  std::int64_t columns_;
  bool has_label_for_each_score_;
  Average average_ = Average::macro;
  Multiset<Score> scores_;
};

}  // namespace rankwise::detail
