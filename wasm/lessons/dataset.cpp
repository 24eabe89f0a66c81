#include "lessons/dataset.hpp"

#include <numeric>
#include <random>

#include "stage/numbers.hpp"

namespace lessons {
namespace {

using rankwise::Plan;

Plan plan_for(int samples, const Loading& loading) {
  require_within("samples", samples, 1, most_samples);
  require_within("batch", loading.batch_size, 1, largest_batch);
  require_within("ranks", loading.world_size, 1, most_ranks);
  std::optional<rankwise::View> order;
  if (loading.shuffle) order.emplace(torch_shuffle(samples));

  const int batch = loading.batch_size;
  const int world = loading.world_size;
  const bool drop = loading.drop_last;
  switch (loading.sampler) {
    case Sampler::torch:
      return Plan::distributed_sampler(
          samples,
          {.batch_size = batch, .world_size = world, .sampler_drop_last = drop, .order = order});
    case Sampler::accelerate:
      // prepare() leaves the loader of a single process as it is.
      return Plan::batch_shard(samples, {.batch_size = batch,
                                         .world_size = world,
                                         .drop_last = drop,
                                         .even_batches = world > 1,
                                         .order = order});
    case Sampler::unpadded: break;
  }
  return Plan::strided(
      samples, {.batch_size = batch, .world_size = world, .drop_last = drop, .order = order});
}

template <class T>
std::vector<T> counting_up(int samples) {
  require_within("samples", samples, 1, most_samples);
  std::vector<T> numbers(static_cast<std::size_t>(samples));
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

}  // namespace

Dataset::Dataset(std::vector<double> sample_scores, const Loading& how)
    : scores(std::move(sample_scores)), loading(how), plan(plan_for(size(), how)) {}

std::vector<double> index_scores(int samples) { return counting_up<double>(samples); }

std::vector<double> loss_scores(int samples, std::uint32_t seed) {
  // The standard fixes the engine's output, but not that of its distributions.
  std::mt19937 engine(seed);
  const auto up_to_two = [&] { return static_cast<float>(engine() >> 8) * 0x1p-23F; };
  std::vector<double> scores = counting_up<double>(samples);
  for (double& score : scores) score = up_to_two() * up_to_two();
  return scores;
}

std::vector<std::int64_t> torch_shuffle(int samples) {
  std::vector<std::int64_t> order = counting_up<std::int64_t>(samples);
  std::mt19937 engine(0);
  for (std::size_t i = 0; i + 1 < order.size(); ++i)
    std::swap(order[i], order[i + engine() % (order.size() - i)]);
  return order;
}

}  // namespace lessons
