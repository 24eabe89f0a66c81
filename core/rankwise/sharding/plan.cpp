#include "rankwise/sharding/plan.hpp"

#include <algorithm>
#include <span>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/base/wire.hpp"
#include "rankwise/data/elements.hpp"
#include "rankwise/sharding/sharding.hpp"

namespace rankwise {
namespace {

using detail::concat;
using detail::Sharding;
using Dealing = Sharding::Dealing;
using Tail = Sharding::Tail;

std::int64_t divide_up(std::int64_t dividend, std::int64_t divisor) {
  return (dividend + divisor - 1) / divisor;
}

void check_option(std::string_view name, std::int64_t value, std::int64_t least,
                  std::int64_t most) {
  if (value >= least && value <= most) return;
  throw InputError(
      value < least ? ErrorCode::invalid_argument : ErrorCode::limit_exceeded,
      concat("A plan's ", name, " is ", value, ". Give one from ", least, " to ", most, "."));
}

void check_index(std::string_view name, std::int64_t index, std::int64_t count) {
  if (index >= 0 && index < count) return;
  throw InputError(ErrorCode::invalid_argument,
                   concat("The plan has no ", name, " ", index, " here: there are ", count,
                          ", counted from 0."));
}

std::vector<std::int64_t> read_permutation(const View& order, std::int64_t size) {
  if (order.shape() != Shape{size}) {
    throw InputError(ErrorCode::invalid_shape,
                     concat("A plan's order has shape ", to_string(order.shape()), ", not [", size,
                            "]. Give the order of the whole dataset, not one rank's share."));
  }
  std::vector<std::int64_t> ids = detail::read_integers(order, "ids in a plan's order");
  std::vector<bool> seen(ids.size());
  for (const std::int64_t id : ids) {
    const bool in_range = id >= 0 && id < size;
    if (!in_range || seen[static_cast<std::size_t>(id)]) {
      throw InputError(
          ErrorCode::invalid_id,
          concat("A plan's order has id ", id, in_range ? " twice" : ", which is out of range",
                 ". Give each id from 0 to ", size - 1, " once."));
    }
    seen[static_cast<std::size_t>(id)] = true;
  }
  return ids;
}

Sharding checked_sharding(std::string_view name, std::int64_t size, const auto& options) {
  check_option("size", size, 0, limits::elements);
  check_option("world_size", options.world_size, 1, limits::world_size);
  check_option("batch_size", options.batch_size, 1, limits::elements / options.world_size);
  Sharding plan{size, options.batch_size, options.world_size};
  plan.description =
      concat(name, "(", size, ", batch_size=", plan.batch_size, ", world_size=", plan.world_size);
  if (options.order) {
    plan.order =
        std::make_shared<std::vector<std::int64_t>>(read_permutation(*options.order, size));
    plan.description +=
        concat(", order=#", detail::checksum(std::as_bytes(std::span(*plan.order))));
  }
  plan.description += ')';
  return plan;
}

void describe(Sharding& plan, std::string_view flag, bool value) {
  plan.description.insert(plan.description.size() - 1,
                          concat(", ", flag, value ? "=true" : "=false"));
}

}  // namespace

Plan::Plan(Sharding sharding) : sharding_(std::make_shared<const Sharding>(std::move(sharding))) {}

const Sharding& detail::sharding_of(const Plan& plan) { return *plan.sharding_; }

Plan Plan::distributed_sampler(std::int64_t size, const DistributedSamplerOptions& options) {
  Sharding plan = checked_sharding("distributed_sampler", size, options);
  plan.tail = options.sampler_drop_last ? Tail::dropped : Tail::padded;
  plan.drop_short_batch = options.loader_drop_last;
  describe(plan, "sampler_drop_last", options.sampler_drop_last);
  describe(plan, "loader_drop_last", options.loader_drop_last);
  return Plan(std::move(plan));
}

Plan Plan::batch_shard(std::int64_t size, const BatchShardOptions& options) {
  Sharding plan = checked_sharding("batch_shard", size, options);
  if (options.split_batches) {
    if (options.batch_size % options.world_size != 0) {
      throw InputError(
          ErrorCode::invalid_argument,
          concat("split_batches cannot split a batch of ", options.batch_size, " over ",
                 options.world_size, " ranks. Use a multiple of the world size."));
    }
    plan.batch_size /= options.world_size;
  }
  plan.dealing = Dealing::by_batch;
  if (options.even_batches) plan.tail = Tail::padded;
  if (options.drop_last) plan.tail = Tail::dropped;
  describe(plan, "drop_last", options.drop_last);
  describe(plan, "even_batches", options.even_batches);
  describe(plan, "split_batches", options.split_batches);
  return Plan(std::move(plan));
}

Plan Plan::strided(std::int64_t size, const StridedOptions& options) {
  Sharding plan = checked_sharding("strided", size, options);
  plan.drop_short_batch = options.drop_last;
  describe(plan, "drop_last", options.drop_last);
  return Plan(std::move(plan));
}

Plan Plan::contiguous(std::int64_t size, const ContiguousOptions& options) {
  Sharding plan = checked_sharding("contiguous", size, options);
  plan.dealing = options.balanced ? Dealing::balanced_stretches : Dealing::equal_stretches;
  plan.drop_short_batch = options.drop_last;
  describe(plan, "drop_last", options.drop_last);
  describe(plan, "balanced", options.balanced);
  return Plan(std::move(plan));
}

Plan Sharding::over(Indices ids) const {
  Sharding plan = *this;
  plan.size = ids.size();
  plan.remaining = std::make_shared<const Indices>(std::move(ids));
  plan.description += concat(" over ", plan.size, " remaining");
  return Plan(std::move(plan));
}

detail::Layout Sharding::layout(int rank) const {
  check_index("rank", rank, world_size);
  detail::Layout layout;
  if (dealing == Dealing::balanced_stretches) {
    const std::int64_t longer_shards = size % world_size;
    layout.first = (rank * (size / world_size)) + std::min<std::int64_t>(rank, longer_shards);
    layout.slots = layout.share = (size / world_size) + (rank < longer_shards ? 1 : 0);
  } else if (dealing == Dealing::equal_stretches) {
    const std::int64_t length = divide_up(size, world_size);
    layout.first = rank * length;
    layout.slots = layout.share = std::clamp<std::int64_t>(size - layout.first, 0, length);
  } else {
    // Each round deals one run of positions to every rank.
    layout.run = dealing == Dealing::by_batch ? batch_size : 1;
    layout.period = layout.run * world_size;
    layout.first = layout.run * rank;
    const std::int64_t in_full_rounds = size / layout.period * layout.run;
    layout.share = in_full_rounds +
                   std::clamp<std::int64_t>((size % layout.period) - layout.first, 0, layout.run);
    layout.slots = tail == Tail::dropped ? in_full_rounds : layout.share;
    if (tail == Tail::padded) layout.slots = divide_up(size, layout.period) * layout.run;
  }
  if (drop_short_batch) layout.slots -= layout.slots % batch_size;
  return layout;
}

std::int64_t Sharding::id_at(std::int64_t position) const {
  const std::int64_t wrapped = position % size;
  if (remaining) return (*remaining)[wrapped];
  return order ? (*order)[static_cast<std::size_t>(wrapped)] : wrapped;
}

std::int64_t Plan::size() const { return sharding_->size; }
int Plan::world_size() const { return sharding_->world_size; }
std::string to_string(const Plan& plan) { return detail::sharding_of(plan).description; }

std::int64_t Plan::steps(int rank) const {
  return divide_up(sharding_->layout(rank).slots, sharding_->batch_size);
}

std::int64_t Plan::batch_size(int rank, std::int64_t step) const {
  check_index("step", step, steps(rank));
  return std::min(sharding_->batch_size,
                  sharding_->layout(rank).slots - (step * sharding_->batch_size));
}

Slot Plan::slot(int rank, std::int64_t step, std::int64_t index) const {
  check_index("slot", index, batch_size(rank, step));
  const std::int64_t position =
      sharding_->layout(rank).position((step * sharding_->batch_size) + index);
  return {.id = sharding_->id_at(position), .filler = position >= size()};
}

std::vector<std::int64_t> Plan::batch(int rank, std::int64_t step) const {
  std::vector<std::int64_t> ids(static_cast<std::size_t>(batch_size(rank, step)));
  const detail::Layout slots = sharding_->layout(rank);
  std::int64_t next = step * sharding_->batch_size;
  for (std::int64_t& id : ids) id = sharding_->id_at(slots.position(next++));
  return ids;
}

std::vector<std::vector<std::int64_t>> Plan::batches(int rank) const {
  std::vector<std::vector<std::int64_t>> all(static_cast<std::size_t>(steps(rank)));
  std::int64_t step = 0;
  for (auto& ids : all) ids = batch(rank, step++);
  return all;
}

}  // namespace rankwise
