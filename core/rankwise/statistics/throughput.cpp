#include <map>

#include "rankwise/numeric/exact_sum.hpp"
#include "rankwise/statistics/statistic.hpp"

namespace rankwise::detail {
namespace {

// Ranks run one step side by side, so it lasts as long as the slowest, and steps follow one
// another. A state that has yet to meet other ranks' must therefore keep its steps apart.
class Throughput final : public Statistic {
 public:
  void enter(const CallStep& step) override { lengthen(step.number, term_of_double(step.seconds)); }
  std::optional<std::int64_t> latest_step() const override {
    if (seconds_.empty()) return std::nullopt;
    return seconds_.rbegin()->first;
  }
  void add(const Elements& elements) override { amount_.add(elements.values); }
  std::int64_t add_whole(const Blocks& blocks) override {
    if (only_sums_are_fast) return declined;
    const std::optional<BlockSum> sum = sum_block(blocks.values, blocks.cuts[0]);
    if (!sum) return declined;
    amount_.add(sum->used());
    return sum->count;
  }
  void clear() override {
    amount_.clear();
    seconds_.clear();
  }
  void write(Writer& out) const override {
    amount_.write(out);
    out.varint(seconds_.size());
    for (const auto& [step, seconds] : seconds_) {
      out.integer(step);
      write_term(out, seconds);
    }
  }
  void merge(const Statistic& other) override {
    const Throughput& theirs = same_kind(this, other);
    amount_.merge(theirs.amount_);
    for (const auto& [step, seconds] : theirs.seconds_) lengthen(step, seconds);
  }
  void merge(Reader& in, std::int64_t /*count*/) override {
    amount_.merge(in);
    for (std::size_t left = in.list_length(); left > 0; --left) {
      const std::int64_t step = in.integer();
      const Term seconds = read_term(in);
      in.require(seconds.is_finite() && !seconds.negative, "a step's time is out of range");
      lengthen(step, seconds);
    }
  }

  std::optional<Term> value(std::int64_t /*count*/) const override {
    FixedPoint all;
    for (const auto& [step, seconds] : seconds_) all.add(seconds);
    if (!all.is_positive()) return std::nullopt;
    return amount_.divided_by(all);
  }

 private:
  void lengthen(std::int64_t step, const Term& seconds) {
    Term& longest = seconds_[step];
    if (std::is_gt(compare(seconds, longest))) longest = seconds;
  }

  ExactSum amount_;
  std::map<std::int64_t, Term> seconds_;  // By step.
};

}  // namespace

constexpr KindFacts throughput_facts{"a throughput", ResultType::float64,
                                     make_statistic<Throughput>};

}  // namespace rankwise::detail
