#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "rankwise/data/view.hpp"

namespace rankwise {

/// The options of Plan::distributed_sampler.
struct DistributedSamplerOptions {
  /// The batch size of each rank.
  std::int64_t batch_size = 1;
  /// The number of data-parallel ranks.
  int world_size = 1;
  /// The sampler's `drop_last`: drop the dataset's tail instead of padding it to a multiple of the
  /// world size.
  bool sampler_drop_last = false;
  /// The DataLoader's `drop_last`: drop each rank's short last batch.
  bool loader_drop_last = false;
  /// The shuffle: a permutation of the ids, the same on every rank. By default there is none.
  std::optional<View> order{};
};

/// The options of Plan::batch_shard, named as in Accelerate.
struct BatchShardOptions {
  /// The batch size of each rank, unless `split_batches` is set.
  std::int64_t batch_size = 1;
  /// The number of data-parallel ranks.
  int world_size = 1;
  /// Drop the last step if it is not full on every rank.
  bool drop_last = false;
  /// Pad the last step, so that every rank has a full batch in it.
  bool even_batches = true;
  /// Take `batch_size` as that of all ranks together. The world size must divide it.
  bool split_batches = false;
  /// The shuffle: a permutation of the ids, the same on every rank. By default there is none.
  std::optional<View> order{};
};

/// The options of Plan::strided.
struct StridedOptions {
  /// The batch size of each rank.
  std::int64_t batch_size = 1;
  /// The number of data-parallel ranks.
  int world_size = 1;
  /// Drop each rank's short last batch.
  bool drop_last = false;
  /// The shuffle: a permutation of the ids, the same on every rank. By default there is none.
  std::optional<View> order{};
};

/// The options of Plan::contiguous.
struct ContiguousOptions {
  /// The batch size of each rank.
  std::int64_t batch_size = 1;
  /// The number of data-parallel ranks.
  int world_size = 1;
  /// Drop each rank's short last batch.
  bool drop_last = false;
  /// If true, the ranks' shares differ by one sample at most, as in `torch.tensor_split`. If false,
  /// each is as long as the first until the samples run out, as in `torch.chunk`.
  bool balanced = true;
  /// The shuffle: a permutation of the ids, the same on every rank. By default there is none.
  std::optional<View> order{};
};

/// One position in one batch.
struct Slot {
  /// The sample's index in the dataset.
  std::int64_t id;
  /// Whether the sampler repeated this sample to even out the ranks. Filler comes last in its
  /// batch.
  bool filler;

  /// Whether both members are equal.
  friend bool operator==(const Slot&, const Slot&) = default;
};

class Plan;

namespace detail {
struct Sharding;
const Sharding& sharding_of(const Plan& plan);
}  // namespace detail

/// Describes which samples a sampler gives to each rank and batch. An Evaluation with a plan needs
/// no ids. `size` is the number of samples in the dataset.
///
/// Looking up one slot takes constant time, and only a shuffled plan takes memory for each sample.
class Plan {
 public:
  /// The plan of PyTorch's `DistributedSampler` under a `DataLoader`.
  static Plan distributed_sampler(std::int64_t size, const DistributedSamplerOptions& options);
  /// The plan of Accelerate's `BatchSamplerShard`.
  static Plan batch_shard(std::int64_t size, const BatchShardOptions& options);
  /// Rank r takes samples r, r + world_size, and so on, with no padding.
  static Plan strided(std::int64_t size, const StridedOptions& options);
  /// Each rank takes one contiguous range of the samples, with no padding.
  static Plan contiguous(std::int64_t size, const ContiguousOptions& options);

  // A move copies, so that no Plan is ever empty.
  Plan(const Plan&) = default;
  Plan& operator=(const Plan&) = default;
  ~Plan() = default;

  /// The number of samples.
  std::int64_t size() const;
  /// The number of data-parallel ranks.
  int world_size() const;

  /// How many batches the rank has.
  std::int64_t steps(int rank) const;
  /// How many slots a batch has, filler included.
  std::int64_t batch_size(int rank, std::int64_t step) const;
  /// The sample at position `index` of the rank's batch number `step`.
  Slot slot(int rank, std::int64_t step, std::int64_t index) const;
  /// The ids of one batch, filler included.
  std::vector<std::int64_t> batch(int rank, std::int64_t step) const;
  /// The ids of each of the rank's batches, filler included.
  std::vector<std::vector<std::int64_t>> batches(int rank) const;

 private:
  friend detail::Sharding;
  friend const detail::Sharding& detail::sharding_of(const Plan& plan);

  explicit Plan(detail::Sharding sharding);

  std::shared_ptr<const detail::Sharding> sharding_;
};

/// Describes the plan as the call that made it, with a checksum in place of the shuffle.
std::string to_string(const Plan& plan);

}  // namespace rankwise
