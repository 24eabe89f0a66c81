// The checks of the verbs that need ids: pass_at_k, best_of_k, and a mean with an interval.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "rankwise/metrics/metric.hpp"
#include "rankwise/statistics/by_sample.hpp"

namespace rankwise::detail {

/// Their Verb::parameters. A mean has no k.
VerbParameters sample_parameters(std::string_view name, std::optional<std::int64_t> k,
                                 std::optional<double> interval, std::int64_t seed,
                                 std::int64_t resamples);
VerbParameters sample_parameters(std::string_view name, std::optional<std::int64_t> k,
                                 const auto& options) {
  return sample_parameters(name, k, options.interval, options.seed, options.resamples);
}

// These two let other verbs pass.

/// For a recorder that has no ids.
void refuse_if_by_sample(const VerbCall& call);
/// Refuses what one call can tell will fail at the end of the pass.
void check_if_by_sample(const VerbCall& call);

/// The first fault among the metric's samples. Its message is whole, but for the full stop.
std::optional<SampleFault> first_fault(std::string_view name, const Metric& metric,
                                       const MetricState& whole, bool is_midway);

}  // namespace rankwise::detail
