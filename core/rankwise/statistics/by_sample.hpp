// Statistics that keep each of an evaluation's samples apart until the report is made. It then does
// not matter which batch, rank, flush or run a sample's parts came from.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "rankwise/base/limits.hpp"
#include "rankwise/statistics/weighted_sum.hpp"

namespace rankwise::detail {

/// The exact summary of one sample. The first five functions are as in Statistic.
class SampleState {
 public:
  SampleState() = default;
  SampleState(const SampleState&) = delete;
  SampleState& operator=(const SampleState&) = delete;
  virtual ~SampleState() = default;

  virtual void add(const Elements& elements) = 0;
  virtual std::int64_t add_whole(const Blocks& /*blocks*/) { return declined; }
  virtual void write(Writer& out) const = 0;
  virtual void merge(const SampleState& other) = 0;
  virtual void merge(Reader& in, std::int64_t count) = 0;

  /// Its message goes on from the sample's name.
  virtual std::optional<SampleFault> fault(bool /*is_midway*/) const { return std::nullopt; }
  /// What it adds to the mean over samples. It must have no fault.
  virtual WeightedSum share() const = 0;
};

using MakeSample = std::unique_ptr<SampleState> (*)(std::span<const double> parameters);

/// The mean of the samples' shares. `parameters` end in the three below.
std::unique_ptr<Statistic> make_by_sample(MakeSample make, std::span<const double> parameters);

/// 0 stands for none.
inline constexpr Parameter interval_parameter{"interval", 0, 1, /*whole=*/false};
inline constexpr Parameter seed_parameter{"seed", 0, limits::seed, /*whole=*/true};
/// Fewer would say little about the tails.
inline constexpr Parameter resamples_parameter{"resamples", 100, limits::resamples, /*whole=*/true};

/// The values of those three.
struct Interval {
  static constexpr std::size_t parameters = 3;
  /// Nothing if the verb whose parameters these are has no interval.
  static std::optional<Interval> in(std::span<const double> of_verb);

  Term confidence;
  std::uint64_t seed;
  std::size_t resamples;
};

inline bool is_by_sample(Kind kind) { return facts_of(kind).needs == Needs::sample_ids; }

}  // namespace rankwise::detail
