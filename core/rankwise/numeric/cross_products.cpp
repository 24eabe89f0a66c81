#include "rankwise/numeric/cross_products.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "rankwise/numeric/vectors.hpp"

namespace rankwise::detail {
namespace {

constexpr int digit_bits = 21;
static_assert(CrossProducts::most_rows == 1 << (53 - (2 * digit_bits)));
constexpr std::size_t most_digits = 6;
// About how many products of digits take as long as one of terms.
constexpr std::uint64_t cost_of_a_stray = 256;

// A panel holds so many columns, row after row. Their sums fill 12 of the 16 registers.
constexpr std::size_t panel_width = 12;
// With these, the piece of a panel stays in the first cache, and that of a band in the second.
constexpr std::size_t rows_a_piece = 256;
constexpr std::size_t band_width = 4 * panel_width;

std::size_t place_in_panels(std::size_t rows, std::size_t row, std::size_t column) {
  return (((column / panel_width * rows) + row) * panel_width) + (column % panel_width);
}

// The bits of a term from 2^lowest on.
double digit_at(const Term& term, int lowest) {
  const int shift = term.exponent - lowest;
  if (shift >= digit_bits || shift <= -64) return 0;
  const std::uint64_t bits = shift >= 0 ? term.significand << shift : term.significand >> -shift;
  const auto digit = static_cast<std::int32_t>(bits & ((1U << digit_bits) - 1));
  return term.negative ? -digit : digit;
}

// Adds the dot product of each of the first `height` columns with each that it is given.
struct PanelMultiplier {
  static constexpr std::size_t element_size = sizeof(double);

  const double* panels;
  std::size_t rows;
  std::size_t height;
  double* dots;
  std::size_t dots_stride;

  template <std::size_t Lanes>
  [[gnu::always_inline]] void take(std::size_t first, std::size_t end) const {
    for (std::size_t row = 0; row < rows; row += rows_a_piece) {
      for (std::size_t right = first; right < end; right += panel_width) {
        for (std::size_t left = 0; left < std::min(height, right + panel_width); left += Lanes)
          add_tile<Lanes>(row, left, right);
      }
    }
  }

  template <std::size_t Lanes>
  [[gnu::always_inline]] void add_tile(std::size_t row, std::size_t left, std::size_t right) const {
    using Doubles = Vector<double, Lanes>;
    constexpr std::size_t across = panel_width / Lanes;
    const double* const lefts = panels + place_in_panels(rows, row, left);
    const double* const rights = panels + place_in_panels(rows, row, right);
    const std::size_t end = std::min(rows - row, rows_a_piece) * panel_width;
    // NOLINTNEXTLINE(modernize-avoid-c-arrays): std::array drops the attribute.
    Doubles sums[panel_width] = {};
    for (std::size_t at = 0; at < end; at += panel_width) {
#pragma GCC unroll 12
      for (std::size_t i = 0; i < panel_width; ++i) {
        Doubles some;
        std::memcpy(&some, rights + at + (i % across * Lanes), sizeof some);
        sums[i] += some * lefts[at + (i / across)];
      }
    }
#pragma GCC unroll 12
    for (std::size_t i = 0; i < panel_width; ++i) {
      double* const target =
          dots + ((left + (i / across)) * dots_stride) + right + (i % across * Lanes);
      Doubles total;
      std::memcpy(&total, target, sizeof total);
      total += sums[i];
      std::memcpy(target, &total, sizeof total);
    }
  }
};

}  // namespace

CrossProducts::CrossProducts(std::span<const Term> terms, std::size_t width)
    : terms_(terms), width_(width), rows_(terms.size() / width) {
  if (only_sums_are_fast || chosen_path() == Path::scalar) return;
  // Far below any term, and far from overflow.
  columns_.assign(width_, {.top = std::numeric_limits<int>::min() / 4});
  for (std::size_t row = 0; row < rows_; ++row) {
    for (std::size_t column = 0; column < width_; ++column) {
      const Term& term = at(row, column);
      if (term.significand == 0) continue;
      int& top = columns_[column].top;
      top = std::max(top, term.exponent + 64 - std::countl_zero(term.significand));
    }
  }
  choose_digits();
  cut_into_digits();
  multiply_band(0);
}

std::size_t CrossProducts::digits_needed(std::size_t row, std::size_t column) const {
  const Term& term = at(row, column);
  if (term.significand == 0) return 0;
  const int span = columns_[column].top - term.exponent - std::countr_zero(term.significand);
  return static_cast<std::size_t>((span + digit_bits - 1) / digit_bits);
}

// The work grows with the square of the digits, so a few tiny elements are better left as strays.
void CrossProducts::choose_digits() {
  std::array<std::uint64_t, most_digits + 2> needing{};
  for (std::size_t row = 0; row < rows_; ++row) {
    for (std::size_t column = 0; column < width_; ++column)
      ++needing[std::min(digits_needed(row, column), most_digits + 1)];
  }
  std::uint64_t strays = 0;
  std::uint64_t least_cost = std::numeric_limits<std::uint64_t>::max();
  for (std::size_t digits = most_digits; digits > 0; --digits) {
    strays += needing[digits + 1];
    const std::uint64_t cost = (digits * digits * terms_.size()) + (cost_of_a_stray * strays);
    if (cost > least_cost) continue;
    least_cost = cost;
    digits_ = digits;
  }
}

void CrossProducts::cut_into_digits() {
  digit_width_ = ((width_ * digits_) + panel_width - 1) / panel_width * panel_width;
  panels_.resize(digit_width_ * rows_);
  for (std::size_t row = 0; row < rows_; ++row) {
    for (std::size_t column = 0; column < width_; ++column) {
      if (digits_needed(row, column) > digits_) {
        columns_[column].strays.push_back(static_cast<std::uint16_t>(row));
        continue;
      }
      int lowest = columns_[column].top;
      for (std::size_t digit = column * digits_; digit < (column + 1) * digits_; ++digit) {
        lowest -= digit_bits;
        panels_[place_in_panels(rows_, row, digit)] = digit_at(at(row, column), lowest);
      }
    }
  }
}

void CrossProducts::multiply_band(std::size_t first) {
  band_ = first;
  const std::size_t skipped = first * digits_;
  const std::size_t height = std::min(band_width * digits_, digit_width_ - skipped);
  dots_.assign(height * digit_width_, 0);
  PanelMultiplier multiplier{panels_.data() + (skipped * rows_), rows_, height, dots_.data(),
                             digit_width_};
  sweep(multiplier, digit_width_ - skipped);
}

void CrossProducts::add_to(FixedPoint& sum, std::size_t left, std::size_t right) {
  if (!only_sums_are_fast && digits_ > 0) {
    add_by_digits(sum, left, right);
    return;
  }
  for (std::size_t row = 0; row < rows_; ++row) sum.add_product(at(row, left), at(row, right));
}

void CrossProducts::add_by_digits(FixedPoint& sum, std::size_t left, std::size_t right) {
  if (const std::size_t band = left / band_width * band_width; band != band_) multiply_band(band);
  const int top = columns_[left].top + columns_[right].top;
  for (std::size_t i = 0; i < digits_; ++i) {
    for (std::size_t j = 0; j < digits_; ++j) {
      const std::size_t one = ((left - band_) * digits_) + i;
      const std::size_t other = ((right - band_) * digits_) + j;
      // Only the upper triangle was multiplied.
      const double dot = dots_[(std::min(one, other) * digit_width_) + std::max(one, other)];
      const Term whole = term_of_integer(static_cast<std::int64_t>(dot));
      sum.add(whole.significand, top - (digit_bits * static_cast<int>(i + j + 2)), whole.negative);
    }
  }
  for (const std::size_t row : columns_[left].strays)
    sum.add_product(at(row, left), at(row, right));
  for (const std::size_t row : columns_[right].strays) {
    if (digits_needed(row, left) <= digits_) sum.add_product(at(row, left), at(row, right));
  }
}

}  // namespace rankwise::detail
