#pragma once

#include <cstdint>
#include <vector>

namespace rankwise::test {

/// The bits of every float16 and bfloat16. Under a sanitizer: every exponent, with fewer fractions.
inline std::vector<std::uint16_t> patterns_of_16_bits() {
  std::vector<std::uint16_t> patterns;
  for (unsigned pattern = 0; pattern <= 0xFFFF; ++pattern) {
    const unsigned middle = pattern & 0x3CU;
    if (!RANKWISE_SANITIZED || middle == 0 || middle == 0x3C)
      patterns.push_back(static_cast<std::uint16_t>(pattern));
  }
  return patterns;
}

}  // namespace rankwise::test
