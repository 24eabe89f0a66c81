#include "rankwise/numeric/exact_sum.hpp"
#include "rankwise/statistics/multiset.hpp"
#include "rankwise/statistics/statistic.hpp"

namespace rankwise::detail {
namespace {

struct Value {
  Term term;

  std::strong_ordering operator<=>(const Value& other) const {
    return sort_order(term, other.term);
  }
  void write(Writer& out) const { write_term(out, term); }
};

// A place among the sorted values: between that of `index` and the next.
struct Place {
  std::uint64_t index;
  Term fraction;
};

// The product is rounded as NumPy rounds it. Otherwise q = 0.1, which is a little more than a
// tenth, would miss the second of 11 values.
Place place_of(const Term& q, std::int64_t count) {
  FixedPoint product;
  product.add_product(q, term_of_integer(count - 1));
  const Term place = rounded(product.value());
  if (const auto whole = whole_magnitude(place)) return {*whole, {}};
  const int shift = -place.exponent;
  if (shift >= 64) return {0, place};
  const std::uint64_t index = place.significand >> shift;
  return {index, {place.significand - (index << shift), place.exponent}};
}

class Quantile final : public Statistic {
 public:
  explicit Quantile(double q) : q_(term_of_double(q)) {}

  void add(const Elements& elements) override {
    for (const Term& value : elements.values) values_.add({value});
  }
  void clear() override { values_.clear(); }
  void write(Writer& out) const override { values_.write(out); }
  void merge(const Statistic& other) override { values_.merge(same_kind(this, other).values_); }
  void merge(Reader& in, std::int64_t count) override {
    values_.merge(in, count, [](Reader& from) { return Value{read_term(from)}; });
  }

  std::optional<Term> value(std::int64_t count) const override {
    if (count == 0) return std::nullopt;
    if (values_.ascending().back().item.term.is_nan()) return term_nan;
    const auto [index, fraction] = place_of(q_, count);
    const Term low = at(index);
    const Term high = at(index + 1);
    if (fraction.is_zero() || std::is_eq(compare(low, high))) return low;

    ExactSum between;
    between.add(low);
    between.add(high, fraction);
    if (low.is_finite()) between.add(-low, fraction);
    return between.value();
  }

 private:
  Term at(std::uint64_t index) const {
    for (const auto& [value, copies] : values_.ascending()) {
      if (std::cmp_less(index, copies)) return value.term;
      index -= static_cast<std::uint64_t>(copies);
    }
    return values_.ascending().back().item.term;
  }

  Term q_;
  Multiset<Value> values_;
};

}  // namespace

constexpr KindFacts quantile_facts{"a quantile", ResultType::float64, make_statistic<Quantile>,
                                   Parameter{"q", 0, 1, /*whole=*/false}, Needs::to_hold_elements};

}  // namespace rankwise::detail
