// Statistics over all ranks that the step itself needs, so that they come back at once. Each call
// is collective, and waits for the device that its values are on.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "rankwise/metrics/recorder.hpp"
#include "rankwise/protocol/group.hpp"

namespace rankwise {

/// The options of moments_by_key().
struct MomentsOptions {
  /// Elements are ignored where the mask is zero. See RecordOptions::mask.
  std::optional<View> mask{};
  /// Whether a NaN makes the result NaN or is skipped.
  Nan nan = Nan::propagate;
  /// Ranks with the same shard are replicas, and count once. See MetricsOptions::shard.
  std::optional<std::int64_t> shard{};
  /// Subtracted from the count in the divisor: 1 for a sample, and 0 for a whole population.
  std::int64_t correction = 1;
  /// The number of rows that each key must have over all ranks, masked or not. Any other number
  /// throws incomplete_key.
  std::optional<std::int64_t> rows_per_key{};
  /// A name for the call, which must be the same on every rank.
  std::string_view label{};
  /// The training step, which must be the same on every rank.
  std::optional<std::int64_t> step{};
};

/// The result of moments_by_key(). Each vector has an entry for each of this rank's rows, in their
/// order. An entry is NaN where its key has too few values.
struct Moments {
  /// The mean of the row's key.
  std::vector<double> mean;
  /// The standard deviation of the row's key.
  std::vector<double> std;
  /// How many values of the key were used.
  std::vector<std::int64_t> count;
};

/// Collective. The mean and standard deviation of each key's values over all ranks, such as each
/// prompt's rewards in GRPO. `values` has one number for each row. It waits for the device that the
/// values are on.
Moments moments_by_key(const Group& group, const View& values, const Keys& keys,
                       const MomentsOptions& options = {});

/// The options of whiten().
struct WhitenOptions {
  /// Elements are ignored where the mask is zero. See RecordOptions::mask.
  std::optional<View> mask{};
  /// Whether a NaN makes the result NaN or is skipped.
  Nan nan = Nan::propagate;
  /// Ranks with the same shard are replicas, and count once. See MetricsOptions::shard.
  std::optional<std::int64_t> shard{};
  /// Subtracted from the count in the divisor: 1 for a sample, and 0 for a whole population.
  std::int64_t correction = 1;
  /// Added to the variance, to avoid dividing by zero.
  double epsilon = 1e-8;
  /// A name for the call, which must be the same on every rank.
  std::string_view label{};
  /// The training step, which must be the same on every rank.
  std::optional<std::int64_t> step{};
};

/// Collective. Returns `(values - mean) / sqrt(var + epsilon)`, with the mean and variance of all
/// ranks' values. The result is float64 and owns its memory. Elements that are masked or skipped
/// become 0. It waits for the device that the values are on.
View whiten(const Group& group, const View& values, const WhitenOptions& options = {});

/// The options of count_tokens().
struct CountOptions {
  /// Ranks with the same shard are replicas, and count once. See MetricsOptions::shard.
  std::optional<std::int64_t> shard{};
  /// A name for the call, which must be the same on every rank.
  std::string_view label{};
  /// The training step, which must be the same on every rank.
  std::optional<std::int64_t> step{};
};

/// Collective. Counts the nonzero elements of all ranks' masks. Under gradient accumulation, pass a
/// mask for each micro-batch, and divide the summed loss by the result. It waits for the device
/// that the masks are on.
std::int64_t count_tokens(const Group& group, std::span<const View> masks,
                          const CountOptions& options = {});
/// Collective. Counts the nonzero elements of one mask from each rank.
std::int64_t count_tokens(const Group& group, const View& mask, const CountOptions& options = {});

/// The coroutine form of moments_by_key(), for sim::run.
Task<Moments> async_moments_by_key(const Group& group, const View& values, const Keys& keys,
                                   const MomentsOptions& options = {});
/// The coroutine form of whiten(), for sim::run.
Task<View> async_whiten(const Group& group, const View& values, const WhitenOptions& options = {});
/// The coroutine form of count_tokens(), for sim::run.
Task<std::int64_t> async_count_tokens(const Group& group, std::span<const View> masks,
                                      const CountOptions& options = {});

}  // namespace rankwise
