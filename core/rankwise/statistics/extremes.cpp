#include <compare>

#include "rankwise/statistics/statistic.hpp"

namespace rankwise::detail {
namespace {

template <bool Largest>
class Extreme final : public Statistic {
 public:
  void add(const Elements& elements) override {
    for (const Term& value : elements.values) consider(value);
  }
  std::int64_t add_whole(const Blocks& blocks) override {
    if (only_sums_are_fast) return declined;
    const std::optional<BlockRange> range = range_of_block(blocks.values);
    if (!range) return declined;
    if (range->count > 0) consider(Largest ? range->greatest : range->least);
    return range->count;
  }
  void clear() override { best_.reset(); }
  void write(Writer& out) const override {
    if (best_) write_term(out, *best_);
  }
  void merge(const Statistic& other) override {
    if (const std::optional<Term>& best = same_kind(this, other).best_) consider(*best);
  }
  void merge(Reader& in, std::int64_t count) override {
    if (count > 0) consider(read_term(in));
  }
  std::optional<Term> value(std::int64_t /*count*/) const override { return best_; }

 private:
  void consider(const Term& value) {
    if (best_ && best_->is_nan()) return;
    const auto beats = Largest ? std::strong_ordering::greater : std::strong_ordering::less;
    if (!best_ || value.is_nan() || compare(value, *best_) == beats) best_ = value;
  }

  std::optional<Term> best_;
};

}  // namespace

constexpr KindFacts min_facts{.name = "a min",
                              .result_type = ResultType::like_input,
                              .make = make_statistic<Extreme<false>>,
                              .takes_shape = true};
constexpr KindFacts max_facts{.name = "a max",
                              .result_type = ResultType::like_input,
                              .make = make_statistic<Extreme<true>>,
                              .takes_shape = true};

}  // namespace rankwise::detail
