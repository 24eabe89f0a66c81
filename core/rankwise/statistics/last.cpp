#include "rankwise/statistics/statistic.hpp"

namespace rankwise::detail {
namespace {

// The ends of the elements of the greatest step. If they differ, no element has a better claim to
// be the last than another, so the report has both ends and no value.
class Last final : public Statistic {
 public:
  void enter(const CallStep& step) override { entered_ = step.number; }
  std::optional<std::int64_t> latest_step() const override { return step_; }
  void add(const Elements& elements) override {
    for (const Term& value : elements.values) consider(entered_, value);
  }
  void clear() override { step_.reset(); }
  void write(Writer& out) const override {
    if (!step_) return;
    out.integer(*step_);
    write_term(out, least_);
    write_term(out, greatest_);
  }
  void merge(const Statistic& other) override {
    const Last& theirs = same_kind(this, other);
    if (!theirs.step_) return;
    consider(*theirs.step_, theirs.least_);
    consider(*theirs.step_, theirs.greatest_);
  }
  void merge(Reader& in, std::int64_t count) override {
    if (count == 0) return;
    const std::int64_t step = in.integer();
    consider(step, read_term(in));
    consider(step, read_term(in));
  }

  std::optional<Term> value(std::int64_t /*count*/) const override {
    if (!step_ || differ()) return std::nullopt;
    return greatest_;
  }
  Details details() const override {
    if (!step_ || !differ()) return {};
    return {{{"min", to_double(least_)}, {"max", to_double(greatest_)}}};
  }

 private:
  void consider(std::int64_t step, const Term& value) {
    if (!step_ || step > *step_) {
      step_ = step;
      least_ = greatest_ = value;
    } else if (step == *step_) {
      if (std::is_lt(sort_order(value, least_))) least_ = value;
      if (std::is_gt(sort_order(value, greatest_))) greatest_ = value;
    }
  }
  // A NaN is the greatest, and so becomes the value.
  bool differ() const {
    if (greatest_.is_nan() || (least_.is_zero() && greatest_.is_zero())) return false;
    return std::is_neq(compare(least_, greatest_));
  }

  std::int64_t entered_ = 0;
  std::optional<std::int64_t> step_;
  Term least_;
  Term greatest_;
};

constexpr std::array<std::string_view, 2> last_suffixes{"min", "max"};

}  // namespace

constexpr KindFacts last_facts{.name = "a last value",
                               .result_type = ResultType::like_input,
                               .make = make_statistic<Last>,
                               .suffixes = last_suffixes};

}  // namespace rankwise::detail
