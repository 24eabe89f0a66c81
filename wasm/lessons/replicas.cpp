#include "lessons/replicas.hpp"

#include <algorithm>
#include <array>

#include "stage/numbers.hpp"

namespace lessons {
namespace {

// A sequence for each data-parallel rank. Each is padded to the first, and then cut into slices.
constexpr std::array sequence_lengths{12, 10, 7, 11};
constexpr int longest_side = sequence_lengths.size();

Mark mark_of_slice(Counting counting, int context, int tensor) {
  if (tensor > 0) return counting == Counting::all_ranks ? Mark::repeated : Mark::filler;
  return counting == Counting::data_ranks && context > 0 ? Mark::lost : Mark::plain;
}

std::vector<Holding> deal_slices(const ReplicasSettings& settings) {
  const int width = sequence_lengths[0] / settings.context;
  std::vector<Holding> holdings;
  int first = 0;
  for (int data = 0; data < settings.data; ++data) {
    const int length = sequence_lengths[static_cast<std::size_t>(data)];
    for (int context = 0; context < settings.context; ++context) {
      const int tokens = std::clamp(length - context * width, 0, width);
      for (int tensor = 0; tensor < settings.tensor; ++tensor) {
        holdings.push_back({static_cast<int>(holdings.size()), data, context, first, tokens,
                            mark_of_slice(settings.counting, context, tensor)});
      }
      first += tokens;
    }
  }
  return holdings;
}

// The simulator has no subgroups, so a rank outside the one that counts adds nothing.
Task<> reduce_tokens(Rank& rank, const Holding& mine, const ReplicasSettings& /*settings*/,
                     double& logged) {
  int tokens = mine.mark == Mark::plain || mine.mark == Mark::repeated ? mine.tokens : 0;
  co_await rank.all_reduce(std::span(&tokens, 1));
  logged = tokens;
}

Task<> sync_by_shard(Rank& rank, const Holding& mine, const ReplicasSettings& settings,
                     double& logged) {
  rankwise::Metrics metrics(rank.group(), {.shard = mine.data * settings.context + mine.context});
  metrics.sum("tokens", mine.tokens);
  const rankwise::Report report = co_await rank.call("sync", metrics.async_sync());
  logged = report["tokens"];
}

int tokens_marked(const std::vector<Holding>& holdings, Mark mark) {
  int tokens = 0;
  for (const Holding& holding : holdings) tokens += holding.mark == mark ? holding.tokens : 0;
  return tokens;
}

}  // namespace

ReplicasLesson replicas_lesson(const ReplicasSettings& settings) {
  require_within("data", settings.data, 1, longest_side);
  require_within("tensor", settings.tensor, 1, longest_side);
  require_within("context", settings.context, 1, longest_side);
  const std::vector<Holding> holdings = deal_slices(settings);
  const Truth truth{static_cast<double>(holdings.back().first + holdings.back().tokens)};

  const auto run = [&](auto* program, std::string detail) {
    double logged = no_number;
    Performance performance =
        perform({.world_size = static_cast<int>(holdings.size()), .timed = false}, [&](Rank& rank) {
          return program(rank, holdings[static_cast<std::size_t>(rank.rank())], settings, logged);
        });
    return conclude(std::move(performance), judge(logged, truth, std::move(detail)));
  };
  const std::string once = "each token once";
  std::string fate = once;
  if (const int again = tokens_marked(holdings, Mark::repeated); again > 0)
    fate = std::to_string(again) + " counted again";
  if (const int missed = tokens_marked(holdings, Mark::lost); missed > 0)
    fate = std::to_string(missed) + " missed";
  return {{judge(truth.value, truth, "tokens in " + counted(settings.data, "sequence")),
           run(reduce_tokens, fate), run(sync_by_shard, once)},
          holdings};
}

}  // namespace lessons
