#include "rankwise/numeric/exact_sum.hpp"
#include "rankwise/statistics/multiset.hpp"
#include "rankwise/statistics/statistic.hpp"

namespace rankwise::detail {
namespace {

struct Value {
  Term term;

  static constexpr std::size_t most_bytes = most_bytes_of_term;

  std::strong_ordering operator<=>(const Value& other) const {
    return sort_order(term, other.term);
  }
  std::uint64_t key() const { return sort_key(term); }
  void write(RunWriter& out) const { write_term(out, term); }
  static Value read(auto& in) { return {read_term(in)}; }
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
  ByteSpan held_values() const override { return values_.as_one_run(); }
  void merge(const Statistic& other) override { values_.merge(same_kind(this, other).values_); }
  void merge(Reader& in, std::int64_t count) override {
    values_.merge(in, count, [&](const Value& value) { require_trimmed(in, value.term); });
  }

  std::optional<Term> value(std::int64_t count) const override {
    if (count == 0) return std::nullopt;
    const Place place = place_of(q_, count);
    Term low;
    Term high;
    bool has_nan = false;
    std::uint64_t below = 0;
    values_.for_each([&](const Counted<Value>& entry) {
      if (below <= place.index) low = entry.item.term;
      if (below <= place.index + 1) high = entry.item.term;
      has_nan = entry.item.term.is_nan();  // It comes last.
      below += static_cast<std::uint64_t>(entry.copies);
    });
    if (has_nan) return term_nan;
    if (place.fraction.is_zero() || std::is_eq(compare(low, high))) return low;

    ExactSum between;
    between.add(low);
    between.add(high, place.fraction);
    if (low.is_finite()) between.add(-low, place.fraction);
    return between.value();
  }

 private:
  Term q_;
  Multiset<Value> values_;
};

constexpr std::array share_below{Parameter{"q", 0, 1, /*whole=*/false}};

}  // namespace

constexpr KindFacts quantile_facts{.name = "a quantile",
                                   .result_type = ResultType::float64,
                                   .make = make_statistic<Quantile>,
                                   .parameters = share_below,
                                   .needs = Needs::to_hold_elements,
                                   .takes_shape = true};

}  // namespace rankwise::detail
