#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "rankwise/data/view.hpp"

namespace rankwise {

// In each of these, `order` is the shuffle: a permutation of the ids, the same on every rank.

struct DistributedSamplerOptions {
  std::int64_t batch_size = 1;
  int world_size = 1;
  /// The sampler's flag: drop the tail instead of padding it to a multiple of the world size.
  bool sampler_drop_last = false;
  /// The DataLoader's flag: drop each rank's short last batch.
  bool loader_drop_last = false;
  std::optional<View> order{};
};

struct BatchShardOptions {
  std::int64_t batch_size = 1;
  int world_size = 1;
  bool drop_last = false;
  /// Pad the last step, so that every rank has a full batch in it.
  bool even_batches = true;
  /// batch_size is for all ranks together, and the world size must divide it.
  bool split_batches = false;
  std::optional<View> order{};
};

struct StridedOptions {
  std::int64_t batch_size = 1;
  int world_size = 1;
  /// Drop each rank's short last batch.
  bool drop_last = false;
  std::optional<View> order{};
};

struct ContiguousOptions {
  std::int64_t batch_size = 1;
  int world_size = 1;
  /// Drop each rank's short last batch.
  bool drop_last = false;
  /// Shards differ by one at most, as in tensor_split. Otherwise each is as long as the first,
  /// until the samples run out, as in chunk.
  bool balanced = true;
  std::optional<View> order{};
};

/// One place in one batch.
struct Slot {
  std::int64_t id;
  /// The sampler repeated this sample to even out the ranks. Filler ends its batch.
  bool filler;

  friend bool operator==(const Slot&, const Slot&) = default;
};

class Plan;

namespace detail {
struct Sharding;
const Sharding& sharding_of(const Plan& plan);
}  // namespace detail

/// A sampler's arithmetic: which sample each rank sees in each slot of each batch. Any question
/// about one slot takes constant time, and only a shuffle takes memory.
class Plan {
 public:
  /// torch's DistributedSampler under a DataLoader.
  static Plan distributed_sampler(std::int64_t size, const DistributedSamplerOptions& options);
  /// accelerate's BatchSamplerShard.
  static Plan batch_shard(std::int64_t size, const BatchShardOptions& options);
  /// Rank r takes samples r, r + world_size, and so on, with no padding.
  static Plan strided(std::int64_t size, const StridedOptions& options);
  /// Each rank takes one stretch of the samples, with no padding.
  static Plan contiguous(std::int64_t size, const ContiguousOptions& options);

  // A move copies, so that no Plan is ever empty.
  Plan(const Plan&) = default;
  Plan& operator=(const Plan&) = default;
  ~Plan() = default;

  std::int64_t size() const;
  int world_size() const;

  /// How many batches the rank has.
  std::int64_t steps(int rank) const;
  /// How many slots a batch has, filler included.
  std::int64_t batch_size(int rank, std::int64_t step) const;
  Slot slot(int rank, std::int64_t step, std::int64_t index) const;
  /// The ids of one batch, filler included.
  std::vector<std::int64_t> batch(int rank, std::int64_t step) const;
  std::vector<std::vector<std::int64_t>> batches(int rank) const;

 private:
  friend detail::Sharding;
  friend const detail::Sharding& detail::sharding_of(const Plan& plan);

  explicit Plan(detail::Sharding sharding);

  std::shared_ptr<const detail::Sharding> sharding_;
};

/// The call that made the plan, with a checksum in place of the order.
std::string to_string(const Plan& plan);

}  // namespace rankwise
