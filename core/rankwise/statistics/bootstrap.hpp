#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "rankwise/statistics/weighted_sum.hpp"

namespace rankwise::detail {

/// A Poisson bootstrap of a mean. How often a resample takes a sample depends on the seed and on
/// the sample's id alone, and the sums are exact, so the order of the samples cannot show.
class Bootstrap {
 public:
  Bootstrap(std::uint64_t seed, std::size_t resamples)
      : seed_(seed), draws_(resamples), sums_(resamples), weights_(resamples) {}

  void add(std::string_view id, const WeightedSum& sample);
  /// The percentile interval: its low end, and its high end.
  std::array<Term, 2> interval(const Term& confidence);

 private:
  /// An exact sum for each resample.
  class Sums {
   public:
    explicit Sums(std::size_t resamples) : totals_(resamples) {}

    /// Adds the number to each sum, as often as its draw says.
    void add(FixedPoint number, std::span<const std::uint8_t> draws);
    const std::vector<FixedPoint>& totals();

   private:
    /// The 32-bit digits at one place, summed without carries, which takes one multiplication each.
    struct Column {
      int exponent;
      std::vector<std::int64_t> sums;
    };
    void add_digit(std::int64_t digit, int exponent, std::span<const std::uint8_t> draws);
    void empty_columns();

    std::vector<Column> columns_;
    int digits_in_columns_ = 0;
    std::vector<FixedPoint> totals_;
  };

  std::uint64_t seed_;
  std::vector<std::uint8_t> draws_;  // Of the latest sample.
  Sums sums_;
  Sums weights_;
  bool is_finite_ = true;
};

}  // namespace rankwise::detail
