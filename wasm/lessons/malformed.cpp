#include "lessons/malformed.hpp"

#include <array>
#include <stdexcept>

#include "rankwise/base/text.hpp"

#include "stage/numbers.hpp"

namespace lessons {
namespace {

using rankwise::detail::concat;

constexpr std::size_t batch_size = 3;

// What the reward model said of each response, and how much each one counts.
constexpr std::array<double, batch_size> rewards{0, 2, 4};
constexpr std::array<double, batch_size> weights{1, 1, 2};

struct StepInputs {
  StepInputs(Flaw flaw, int rank)
      : responses(flaw == Flaw::length && rank == 1 ? batch_size - 1 : batch_size),
        reward_shape(flaw == Flaw::shape && rank == 1 ? rankwise::Shape{1, 1} : rankwise::Shape()),
        on_cpu(flaw == Flaw::device && rank == 1),
        stride(flaw == Flaw::stride ? 2 : 1) {
    for (const double reward : rewards) {
      memory.push_back(reward);
      if (stride == 2) memory.push_back(reward + 1);
    }
  }
  double reward(std::size_t index) const { return memory[index * stride]; }

  std::size_t responses;
  rankwise::Shape reward_shape;
  bool on_cpu;
  std::size_t stride;
  std::vector<double> memory;
};

// (stack(rewards) * weights).sum() / weights.sum(). With dimensions to spare, broadcasting
// multiplies every reward by every weight.
double weighted_mean(const StepInputs& inputs) {
  double sum = 0;
  double total_weight = 0;
  for (std::size_t i = 0; i < batch_size; ++i) {
    for (std::size_t j = 0; j < batch_size; ++j) {
      if (i == j || !inputs.reward_shape.empty()) sum += inputs.reward(j) * weights[i];
    }
    total_weight += weights[i];
  }
  return sum / total_weight;
}

// zip() stops at the shorter list, and says nothing.
Task<> train(Rank& rank, const StepInputs& inputs) {
  for (int sample = 0; std::cmp_less(sample, inputs.responses); ++sample) {
    rank.work(sample, "sample");
    co_await rank.all_reduce_gradients();
  }
}

Task<> usual_step(Rank& rank, Flaw flaw, double& logged) {
  StepInputs inputs(flaw, rank.rank());
  co_await train(rank, inputs);
  // The simulator has no devices, so the lesson stands in for the check that torch makes.
  if (inputs.on_cpu) throw std::runtime_error("No backend type associated with device type cpu");
  // The backend gets the address of the first reward and their number, and no stride.
  co_await rank.all_reduce(std::span(inputs.memory.data(), batch_size));
  const double mean = weighted_mean(inputs) / rank.world_size();
  rank.report("reward " + briefly(mean));
  if (rank.rank() == rank.world_size() - 1) logged = mean;
}

Task<> rankwise_step(Rank& rank, Flaw flaw, double& logged) {
  const StepInputs inputs(flaw, rank.rank());
  rankwise::StepCheck check(rank.group(), batch_size);
  check.length("responses", static_cast<std::int64_t>(inputs.responses));
  for (std::int64_t i = 0; std::cmp_less(i, batch_size); ++i)
    check.score("rewards", i, inputs.reward_shape);
  co_await rank.call("check", check.async_run());

  co_await train(rank, inputs);
  const rankwise::View column(inputs.memory.data(), rankwise::DType::float64, {batch_size},
                              {static_cast<std::int64_t>(inputs.stride)});
  rankwise::Metrics metrics(rank.group());
  metrics.mean("reward", column, {.weight = weights});
  const rankwise::Report report = co_await rank.call("sync", metrics.async_sync());
  logged = report["reward"];
  rank.report("reward " + briefly(logged));
}

std::vector<Input> describe(const StepInputs& inputs, int rank) {
  const auto listed = [&](const char* name, std::size_t count) {
    Input input{rank, name, {}, 1, concat("length ", count), count != batch_size};
    for (std::size_t i = 0; i < count; ++i)
      input.items.push_back(concat(std::string_view(name, 1), i));
    return input;
  };
  const bool nested = !inputs.reward_shape.empty();
  Input scores{rank,
               "rewards",
               {},
               static_cast<int>(inputs.stride),
               inputs.stride > 1 ? "stride 2"
               : nested          ? "each [1, 1]"
               : inputs.on_cpu   ? "on the CPU"
                                 : "on the GPU",
               nested || inputs.on_cpu || inputs.stride > 1};
  for (const double value : inputs.memory)
    scores.items.push_back(nested ? concat("[[", briefly(value), "]]") : briefly(value));
  return {listed("prompts", batch_size), listed("responses", inputs.responses), scores};
}

}  // namespace

MalformedLesson malformed_lesson(Flaw flaw) {
  const double truth = weighted_mean(StepInputs(Flaw::none, 0));
  const auto run = [&](const auto& program) {
    double logged = no_number;
    Performance performance = perform({2}, [&](Rank& rank) { return program(rank, flaw, logged); });
    return conclude(std::move(performance), judge(logged, {truth}, "as rank 1 logs it"));
  };
  MalformedLesson lesson{
      {judge(truth, {truth}, "from well-formed inputs"), run(usual_step), run(rankwise_step)}, {}};
  for (const int rank : {0, 1}) {
    for (Input& input : describe(StepInputs(flaw, rank), rank))
      lesson.inputs.push_back(std::move(input));
  }
  return lesson;
}

}  // namespace lessons
