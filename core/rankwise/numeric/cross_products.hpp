// The fast path of covariances. Each column is cut into digits of 21 bits, below its own largest
// element. Dot products of digits are whole numbers that a double holds, so an ordinary matrix
// product finds them exactly, in any order and under any rounding mode.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "rankwise/numeric/fixed_point.hpp"

namespace rankwise::detail {

/// The exact dot products of a matrix's columns.
class CrossProducts {
 public:
  static constexpr std::size_t most_rows = 2048;

  /// The terms are finite and in row-major order, and must outlive it.
  CrossProducts(std::span<const Term> terms, std::size_t width);

  /// Adds that of two columns, with left <= right. It is fastest if `left` only ever grows.
  void add_to(FixedPoint& sum, std::size_t left, std::size_t right);

 private:
  struct Column {
    /// Its elements lie below 2^top.
    int top;
    /// The rows whose element has bits below the last digit. Its digits are left at zero.
    std::vector<std::uint16_t> strays{};
  };

  const Term& at(std::size_t row, std::size_t column) const {
    return terms_[(row * width_) + column];
  }
  std::size_t digits_needed(std::size_t row, std::size_t column) const;
  void choose_digits();
  void cut_into_digits();
  void multiply_band(std::size_t first);
  void add_by_digits(FixedPoint& sum, std::size_t left, std::size_t right);

  std::span<const Term> terms_;
  std::size_t width_;
  std::size_t rows_;

  std::vector<Column> columns_;
  // For each element. It is 0 on the scalar path.
  std::size_t digits_ = 0;
  // The matrix of digits has digits_ columns for each of the terms', and zeros to fill its panels.
  std::size_t digit_width_ = 0;
  std::vector<double> panels_;
  // The dot products of one band of columns, which starts at band_, with those from there on.
  std::vector<double> dots_;
  std::size_t band_ = 0;
};

}  // namespace rankwise::detail
