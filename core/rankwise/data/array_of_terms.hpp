#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "rankwise/data/view.hpp"
#include "rankwise/numeric/term.hpp"

namespace rankwise::detail {

/// An array that owns its elements: the terms as int64, which they must fit, or rounded to float64.
inline View array_of_terms(std::span<const Term> terms, bool integers, const Shape& shape) {
  const auto words = std::make_shared<std::vector<std::int64_t>>(terms.size());
  for (std::size_t i = 0; i < terms.size(); ++i) {
    (*words)[i] = integers ? to_int64(terms[i]).value_or(0)
                           : std::bit_cast<std::int64_t>(to_double(terms[i]));
  }
  return {words->data(), integers ? DType::int64 : DType::float64, shape, row_major_strides(shape),
          words};
}

}  // namespace rankwise::detail
