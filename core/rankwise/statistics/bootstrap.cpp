#include "rankwise/statistics/bootstrap.hpp"

#include <algorithm>

namespace rankwise::detail {
namespace {

// ⌊2^32 × P(X ≤ j)⌋ for j from 0, where X has the Poisson distribution with mean 1.
constexpr std::array<std::uint32_t, 12> poisson_steps{
    0x5E2D58D8, 0xBC5AB1B1, 0xEB715E1D, 0xFB239797, 0xFF1025F5, 0xFFD90F3B,
    0xFFFA8B71, 0xFFFF540C, 0xFFFFED1F, 0xFFFFFE21, 0xFFFFFFD4, 0xFFFFFFFC};

// A column has room for 2^27 digits. Emptying it far sooner costs little, and tests get to see it.
constexpr int most_digits_in_columns = 4096;

// The upper half of the next output of SplitMix64.
std::uint32_t next_uniform(std::uint64_t& state) {
  std::uint64_t bits = state += 0x9E3779B97F4A7C15U;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBU;
  return static_cast<std::uint32_t>((bits ^ (bits >> 31)) >> 32);
}

std::uint8_t poisson_draw(std::uint32_t uniform) {
  const auto reaches = [uniform](std::size_t step) -> std::size_t {
    return uniform >= poisson_steps[step] ? 1 : 0;
  };
  // A branch on any of the first steps would often be mispredicted.
  std::size_t draw = reaches(0) + reaches(1) + reaches(2) + reaches(3);
  if (draw == 4) {
    while (draw < poisson_steps.size() && reaches(draw) == 1) ++draw;
  }
  return static_cast<std::uint8_t>(draw);
}

}  // namespace

void Bootstrap::Sums::add(FixedPoint number, std::span<const std::uint8_t> draws) {
  // Each term takes at least 63 bits off the top.
  for (Term top = number.value(); !top.is_zero(); top = number.value()) {
    number.add(-top);
    const int shift = top.exponent & 31;
    const std::uint64_t upper = top.significand >> (32 - shift);
    int exponent = top.exponent - shift;
    for (const std::uint64_t bits : {top.significand << shift, upper, upper >> 32}) {
      const std::int64_t digit = static_cast<std::uint32_t>(bits);
      if (digit != 0) add_digit(top.negative ? -digit : digit, exponent, draws);
      exponent += 32;
    }
  }
}

void Bootstrap::Sums::add_digit(std::int64_t digit, int exponent,
                                std::span<const std::uint8_t> draws) {
  auto column = std::ranges::find(columns_, exponent, &Column::exponent);
  if (column == columns_.end()) {
    columns_.push_back({exponent, std::vector<std::int64_t>(draws.size())});
    column = columns_.end() - 1;
  }
  std::int64_t* sum = column->sums.data();
  for (const std::uint8_t draw : draws) *sum++ += digit * draw;
  if (++digits_in_columns_ == most_digits_in_columns) empty_columns();
}

void Bootstrap::Sums::empty_columns() {
  for (const auto& [exponent, sums] : columns_) {
    for (std::size_t resample = 0; resample < sums.size(); ++resample) {
      const Term sum = term_of_integer(sums[resample]);
      totals_[resample].add(sum.significand, exponent, sum.negative);
    }
  }
  columns_.clear();
  digits_in_columns_ = 0;
}

const std::vector<FixedPoint>& Bootstrap::Sums::totals() {
  empty_columns();
  return totals_;
}

void Bootstrap::add(std::string_view id, const WeightedSum& sample) {
  Writer key;
  key.varint(seed_);
  key.text(id);
  std::uint64_t state = checksum(key.bytes());
  for (std::uint8_t& draw : draws_) draw = poisson_draw(next_uniform(state));
  is_finite_ = is_finite_ && sample.sum().value().is_finite();
  sums_.add(sample.sum().finite_part(), draws_);
  weights_.add(sample.weight(), draws_);
}

std::array<Term, 2> Bootstrap::interval(const Term& confidence) {
  const std::vector<FixedPoint>& sums = sums_.totals();
  const std::vector<FixedPoint>& weights = weights_.totals();
  std::vector<Term> means;
  for (std::size_t resample = 0; is_finite_ && resample < sums.size(); ++resample) {
    // One of very few samples may be empty.
    if (weights[resample].is_positive())
      means.push_back(rounded(sums[resample].divided_by(weights[resample])));
  }
  const auto end_towards = [&means](const Term& offset) {
    FixedPoint twice_q(term_one);
    twice_q.add(offset);
    const double q = to_double(twice_q.divided_by(2));
    const std::unique_ptr<Statistic> quantile = quantile_facts.make({&q, 1});
    quantile->add({std::ssize(means), means});
    return quantile->value(std::ssize(means)).value_or(term_nan);
  };
  return {end_towards(-confidence), end_towards(confidence)};
}

}  // namespace rankwise::detail
