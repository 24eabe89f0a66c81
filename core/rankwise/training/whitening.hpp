#pragma once

#include <cstdint>
#include <vector>

#include "rankwise/metrics/verb_call.hpp"

namespace rankwise::detail {

/// A copy of one rank's values, which waits for the mean and the variance of all.
class Whitening {
 public:
  Whitening() = default;
  explicit Whitening(const VerbCall& call);

  /// In row-major order.
  std::vector<double> results(const Term& mean, const Term& variance, const Term& epsilon) const;

 private:
  DType dtype_ = DType::boolean;
  Nan nan_ = Nan::propagate;
  Bytes elements_;
  std::vector<std::uint8_t> mask_;  // Empty if there is none.
};

}  // namespace rankwise::detail
