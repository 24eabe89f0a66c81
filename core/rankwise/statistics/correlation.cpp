#include "rankwise/numeric/exact_sum.hpp"
#include "rankwise/statistics/statistic.hpp"

namespace rankwise::detail {
namespace {

// Pearson's, from exact moments. An element that is not finite has a significand of zero, so only
// the plain sums tell of it.
class Correlation final : public Statistic {
 public:
  void add(const Elements& elements) override {
    for (std::size_t i = 0; i < elements.values.size(); ++i) {
      const Term& one = elements.values[i];
      const Term& other = elements.partners[i];
      sums_[x].add(one);
      sums_[y].add(other);
      products_[x + x].add_product(one, one);
      products_[x + y].add_product(one, other);
      products_[y + y].add_product(other, other);
    }
  }
  std::int64_t add_whole(const Blocks& blocks) override {
    if (only_sums_are_fast) return declined;
    const std::optional<BlockSum> xx = sum_squared_block(blocks.values, cuts_[x + x]);
    if (!xx) return declined;
    const std::optional<BlockSum> yy = sum_squared_block(blocks.partners, cuts_[y + y]);
    if (!yy) return declined;
    const std::optional<BlockSum> xy =
        sum_multiplied_block(blocks.values, blocks.partners, cuts_[x + y]);
    const std::optional<BlockSum> xs = sum_block(blocks.values, blocks.cuts[x]);
    const std::optional<BlockSum> ys = sum_block(blocks.partners, blocks.cuts[y]);
    if (!xy || !xs || !ys) return declined;

    sums_[x].add(xs->used());
    sums_[y].add(ys->used());
    for (const Term& part : xx->used()) products_[x + x].add(part);
    for (const Term& part : xy->used()) products_[x + y].add(part);
    for (const Term& part : yy->used()) products_[y + y].add(part);
    return xs->count;
  }
  void clear() override {
    for (ExactSum& sum : sums_) sum.clear();
    for (FixedPoint& sum : products_) sum.clear();
  }
  void write(Writer& out) const override {
    for (const ExactSum& sum : sums_) sum.write(out);
    for (const FixedPoint& sum : products_) sum.write(out);
  }
  void merge(const Statistic& other) override {
    const Correlation& theirs = same_kind(this, other);
    for (std::size_t i = 0; i < sums_.size(); ++i) sums_[i].merge(theirs.sums_[i]);
    for (std::size_t i = 0; i < products_.size(); ++i) products_[i].add(theirs.products_[i]);
  }
  void merge(Reader& in, std::int64_t /*count*/) override {
    for (ExactSum& sum : sums_) sum.merge(in);
    for (FixedPoint& sum : products_) sum.merge(in);
  }

  // The root of the square, so that it is rounded only once.
  std::optional<Term> value(std::int64_t count) const override {
    if (count < 2) return std::nullopt;
    if (!sums_[x].is_finite() || !sums_[y].is_finite()) return term_nan;
    FixedPoint below;
    below.add_product(scatter(x, x, count), scatter(y, y, count));
    if (!below.is_positive()) return std::nullopt;
    const FixedPoint together = scatter(x, y, count);
    FixedPoint above;
    above.add_product(together, together);
    const Term magnitude = above.root_of_quotient(below);
    return together.value().negative ? -magnitude : magnitude;
  }
  std::optional<Term> digest() const override {
    FixedPoint squares = products_[x + x];
    squares.add(products_[y + y]);
    return squares.value();
  }

 private:
  static constexpr std::size_t x = 0;
  static constexpr std::size_t y = 1;

  // n Σab - Σa Σb.
  FixedPoint scatter(std::size_t a, std::size_t b, std::int64_t count) const {
    FixedPoint result;
    result.add_product(sums_[a].finite_part(), sums_[b].finite_part());
    result.negate();
    result.add_product(FixedPoint(term_of_integer(count)), products_[a + b]);
    return result;
  }

  std::array<ExactSum, 2> sums_;
  std::array<FixedPoint, 3> products_;  // Σab lies at a + b.
  std::array<Cuts, 3> cuts_;
};

}  // namespace

constexpr KindFacts correlation_facts{.name = "a correlation",
                                      .result_type = ResultType::float64,
                                      .make = make_statistic<Correlation>,
                                      .takes_shape = true};

}  // namespace rankwise::detail
