#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "rankwise/data/indices.hpp"
#include "rankwise/sharding/plan.hpp"

namespace rankwise::detail {

/// One rank's slots, as arithmetic. Slot k holds a position in the sampler's order:
///
///     first + (k / run) × period + k % run
///
/// Positions ascend, and one at or past the dataset's size is filler.
struct Layout {
  std::int64_t first = 0;
  std::int64_t run = 1;
  std::int64_t period = 1;
  /// How many slots hold a real position. Over all ranks they hold each position once.
  std::int64_t share = 0;
  /// How many slots the rank visits: more than its share if padded, fewer if the tail is dropped.
  std::int64_t slots = 0;

  std::int64_t position(std::int64_t slot) const {
    return first + (slot / run * period) + (slot % run);
  }
};

/// What a Plan holds.
struct Sharding {
  enum class Dealing : std::uint8_t { by_sample, by_batch, balanced_stretches, equal_stretches };
  enum class Tail : std::uint8_t { kept, padded, dropped };

  std::int64_t size;
  std::int64_t batch_size;  // Of one rank.
  int world_size;
  Dealing dealing = Dealing::by_sample;
  Tail tail = Tail::kept;  // What happens to a last round that cannot serve all ranks.
  bool drop_short_batch = false;
  std::shared_ptr<const std::vector<std::int64_t>> order{};
  std::shared_ptr<const Indices>
      remaining{};  // In a resumed evaluation it takes the order's place.
  std::string description{};

  Layout layout(int rank) const;
  std::int64_t id_at(std::int64_t position) const;
  /// The same sampler, over these ids alone and in their order.
  Plan over(Indices ids) const;
};

}  // namespace rankwise::detail
