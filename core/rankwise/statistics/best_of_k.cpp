// The mean, over all ways to choose k of a sample's n parts, of the best score among them. For
// scores of 0 and 1 that is pass@k: 1 - C(n - c, k) / C(n, k).
#include <algorithm>
#include <limits>

#include "rankwise/base/text.hpp"
#include "rankwise/statistics/by_sample.hpp"

namespace rankwise::detail {
namespace {

// C(n, k), for an n that only grows.
class Binomial {
 public:
  explicit Binomial(std::int64_t k) : k_(k), n_(k) {}

  FixedPoint at(std::int64_t n) {
    FixedPoint ways;
    if (n < k_) return ways;
    while (n_ < n) {
      ++n_;
      scale(static_cast<std::uint64_t>(n_), static_cast<std::uint64_t>(n_ - k_));
    }
    for (std::size_t i = 0; i < digits_.size(); ++i)
      ways.add(digits_[i], 32 * static_cast<int>(i), /*negative=*/false);
    return ways;
  }

 private:
  // The division leaves nothing over.
  void scale(std::uint64_t factor, std::uint64_t divisor) {
    std::uint64_t carry = 0;
    for (std::uint32_t& digit : digits_) {
      carry += digit * factor;
      digit = static_cast<std::uint32_t>(carry);
      carry >>= 32;
    }
    if (carry != 0) digits_.push_back(static_cast<std::uint32_t>(carry));
    std::uint64_t rest = 0;
    for (std::size_t i = digits_.size(); i-- > 0;) {
      rest = (rest << 32) | digits_[i];
      digits_[i] = static_cast<std::uint32_t>(rest / divisor);
      rest %= divisor;
    }
  }

  std::int64_t k_;
  std::int64_t n_;
  std::vector<std::uint32_t> digits_{1};  // Least significant first.
};

class SampleOfScores final : public SampleState {
 public:
  SampleOfScores(double k, bool is_binary)
      : k_(static_cast<std::int64_t>(k)), is_binary_(is_binary) {}

  void add(const Elements& elements) override {
    for (const Term& value : elements.values) add_copies(value, 1);
  }
  void write(Writer& out) const override {
    for (const auto& [value, copies] : scores_) {
      write_term(out, value);
      out.count(copies);
    }
  }
  void merge(const SampleState& other) override {
    for (const auto& [value, copies] : static_cast<const SampleOfScores&>(other).scores_)
      add_copies(value, copies);
  }
  void merge(Reader& in, std::int64_t count) override {
    for (std::optional<Term> previous; count > 0;) {
      const Term value = read_term(in);
      const std::int64_t copies = in.count(count);
      in.require(copies > 0, "a value occurs no times");
      in.require(!previous || std::is_lt(sort_order(*previous, value)),
                 "its values are out of order");
      add_copies(value, copies);
      previous = value;
      count -= copies;
    }
  }

  std::optional<SampleFault> fault(bool is_midway) const override {
    for (const auto& [value, copies] : scores_) {
      if (!is_binary_ || value.is_nan() || class_of(value, 2)) continue;
      return SampleFault{ErrorCode::invalid_label,
                         concat(" has the value ", to_string(value),
                                ". Give whether each part is correct, as a bool or as 0 and 1, or "
                                "use best_of_k for scores")};
    }
    if (parts_ > limits::parts) {
      return SampleFault{ErrorCode::incomplete_key,
                         concat(" has ", parts_, " parts. Give it at most ", limits::parts)};
    }
    if (parts_ >= k_ || is_midway) return std::nullopt;
    return SampleFault{ErrorCode::incomplete_key,
                       concat(" has ", counted(parts_, "part"), ", and k is ", k_,
                              ". Record at least k for each sample, apart from those that are "
                              "masked or skipped, or use a smaller k")};
  }

  // A score is the best in the choices among the parts up to it, less those among the lower ones.
  WeightedSum share() const override {
    Binomial choices(k_);
    FixedPoint so_far;
    FixedPoint sum;
    ExactSum not_finite;
    std::int64_t parts = 0;
    for (const auto& [value, copies] : scores_) {
      parts += copies;
      if (parts < k_) continue;
      FixedPoint wins = so_far;
      wins.negate();
      so_far = choices.at(parts);
      wins.add(so_far);
      value.is_finite() ? sum.add_product(FixedPoint(value), wins) : not_finite.add(value);
    }
    const Term best =
        not_finite.value().is_finite() ? rounded(sum.divided_by(so_far)) : not_finite.value();
    WeightedSum one;
    one.add({1, {&best, 1}});
    return one;
  }

 private:
  struct Score {
    Term value;
    std::int64_t copies;
  };

  void add_copies(const Term& given, std::int64_t copies) {
    const Term value = given.is_zero() ? Term{} : given;
    auto place = std::ranges::partition_point(
        scores_, [&](const Score& score) { return std::is_lt(sort_order(score.value, value)); });
    if (place == scores_.end() || std::is_neq(sort_order(place->value, value)))
      place = scores_.insert(place, {value, 0});
    // Only a forged state comes near the limit.
    copies = std::min(copies, std::numeric_limits<std::int64_t>::max() - parts_);
    place->copies += copies;
    parts_ += copies;
  }

  std::int64_t k_;
  bool is_binary_;
  std::int64_t parts_ = 0;
  std::vector<Score> scores_;  // Distinct and ascending.
};

template <bool IsBinary>
std::unique_ptr<Statistic> make_best_of_k(std::span<const double> parameters) {
  const MakeSample make = [](std::span<const double> given) -> std::unique_ptr<SampleState> {
    return std::make_unique<SampleOfScores>(given.front(), IsBinary);
  };
  return make_by_sample(make, parameters);
}

constexpr std::array k_and_interval{Parameter{"k", 1, limits::parts, /*whole=*/true},
                                    interval_parameter, seed_parameter, resamples_parameter};

}  // namespace

constexpr KindFacts pass_at_k_facts{"a pass@k", ResultType::float64, make_best_of_k<true>,
                                    k_and_interval, Needs::sample_ids};
constexpr KindFacts best_of_k_facts{"a best of k", ResultType::float64, make_best_of_k<false>,
                                    k_and_interval, Needs::sample_ids};

}  // namespace rankwise::detail
