// The fast path of whiten.
#pragma once

#include <span>

namespace rankwise::detail {

/// Turns each x into (x - mean) / scale, rounded once; or into NaN, where it needs the scalar path.
/// That is so for NaN, for extreme magnitudes, and for a quotient that lies very near a tie.
void standardize(std::span<double> values, double mean, double scale);

}  // namespace rankwise::detail
