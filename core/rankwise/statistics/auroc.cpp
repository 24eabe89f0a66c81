#include <algorithm>

#include "rankwise/base/limits.hpp"
#include "rankwise/numeric/fixed_point.hpp"
#include "rankwise/statistics/multiset.hpp"
#include "rankwise/statistics/statistic.hpp"

namespace rankwise::detail {
namespace {

// One sample's score for one class.
struct Score {
  Term score;
  Term weight;
  std::int32_t column;
  bool positive;

  std::strong_ordering operator<=>(const Score& other) const {
    if (column != other.column) return column <=> other.column;
    if (const auto order = sort_order(score, other.score); std::is_neq(order)) return order;
    if (positive == other.positive) return compare(weight, other.weight);
    return positive ? std::strong_ordering::greater : std::strong_ordering::less;
  }
  void write(Writer& out) const {
    out.count((2 * column) + (positive ? 1 : 0));
    write_term(out, score);
    write_term(out, weight);
  }
};

using Entries = std::span<const Multiset<Score>::Entry>;

// Takes the entries at the front that are alike.
Entries take_while_same(Entries& entries, const auto& same) {
  std::size_t size = 1;
  while (size < entries.size() && same(entries.front().item, entries[size].item)) ++size;
  return std::exchange(entries, entries.subspan(size)).first(size);
}

// The chance that a positive outscores a negative, where a tie counts half.
std::optional<Term> area_of(Entries ascending) {
  FixedPoint positives;
  FixedPoint negatives;
  FixedPoint wins;
  FixedPoint tied_positives;
  while (!ascending.empty()) {
    const Entries tied = take_while_same(ascending, [](const Score& left, const Score& right) {
      return std::is_eq(compare(left.score, right.score));
    });
    const auto add_half_of_negatives = [&] {
      for (const auto& [score, copies] : tied) {
        const Term half{.significand = static_cast<std::uint64_t>(copies), .exponent = -1};
        if (!score.positive) negatives.add_product(score.weight, half);
      }
    };
    add_half_of_negatives();
    if (tied.back().item.positive) {
      tied_positives.clear();
      for (const auto& [score, copies] : tied) {
        if (score.positive) tied_positives.add_product(score.weight, term_of_integer(copies));
      }
      wins.add_product(tied_positives, negatives);
      positives.add(tied_positives);
    }
    add_half_of_negatives();
  }
  FixedPoint pairs;
  pairs.add_product(positives, negatives);
  if (!pairs.is_positive()) return std::nullopt;
  return wins.divided_by(pairs);
}

// With one column, it scores class 1 of two. With more, each scores its own against the rest.
class Auroc final : public Statistic {
 public:
  explicit Auroc(double columns) : columns_(static_cast<std::int64_t>(columns)) {}

  const Term* invalid_label(const Term& /*score*/, const Term& label) const override {
    return class_of(label, std::max<std::int64_t>(columns_, 2)) ? nullptr : &label;
  }
  void add(const Elements& elements) override {
    for (std::size_t i = 0; i < elements.values.size(); ++i) {
      const Term& score = elements.values[i];
      const std::int64_t column = elements.positions[i] % columns_;
      const bool positive = to_int64(elements.partners[i]) == (columns_ == 1 ? 1 : column);
      // -0 ties with 0.
      scores_.add({score.is_zero() ? Term{} : score, elements.weight(i),
                   static_cast<std::int32_t>(column), positive});
    }
  }
  void clear() override { scores_.clear(); }
  void write(Writer& out) const override { scores_.write(out); }
  void merge(const Statistic& other) override { scores_.merge(same_kind(this, other).scores_); }
  void merge(Reader& in, std::int64_t count) override {
    scores_.merge(in, count, [this](Reader& from) {
      const std::int64_t tag = from.count((2 * columns_) - 1);
      const Score score{read_term(from), read_term(from), static_cast<std::int32_t>(tag / 2),
                        tag % 2 == 1};
      from.require(score.weight.significand != 0 && !score.weight.negative,
                   "a score's weight is not above zero");
      return score;
    });
  }

  std::optional<Term> value(std::int64_t /*count*/) const override {
    FixedPoint sum;
    std::int64_t areas = 0;
    for (Entries rest = scores_.ascending(); !rest.empty();) {
      const Entries column = take_while_same(
          rest, [](const Score& left, const Score& right) { return left.column == right.column; });
      if (column.back().item.score.is_nan()) return term_nan;
      if (const std::optional<Term> area = area_of(column)) {
        sum.add(rounded(*area));
        ++areas;
      }
    }
    if (areas == 0) return std::nullopt;
    return sum.divided_by(FixedPoint(term_of_integer(areas)));
  }

 private:
  std::int64_t columns_;
  Multiset<Score> scores_;
};

}  // namespace

constexpr KindFacts auroc_facts{"an auroc", ResultType::float64, make_statistic<Auroc>,
                                Parameter{"scores a sample", 1, limits::classes, /*whole=*/true},
                                Needs::to_hold_elements};

}  // namespace rankwise::detail
