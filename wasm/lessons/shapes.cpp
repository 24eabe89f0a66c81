#include "lessons/shapes.hpp"

#include <algorithm>
#include <numeric>

#include "lessons/dataset.hpp"
#include "stage/numbers.hpp"

namespace lessons {
namespace {

using Tokens = std::vector<std::int64_t>;

constexpr int rows_per_rank = 6;
constexpr std::int64_t pad_token = 0;
constexpr std::int64_t some_token = 1;

struct Count {
  Performance performance{};
  std::int64_t tokens = 0;
  std::vector<TokenBlock> blocks{};
};

std::vector<TokenBlock> collated_batches(const ShapesSettings& settings) {
  const std::vector<double> draws = loss_scores(rows_per_rank * settings.world_size, settings.seed);
  std::vector<TokenBlock> blocks;
  for (auto draw = draws.begin(); draw != draws.end();) {
    TokenBlock block{static_cast<int>(blocks.size()), {}, 0};
    for (int row = 0; row < rows_per_rank; ++row)
      block.lengths.push_back(std::min(24 + static_cast<int>(120 * *draw++), settings.max_length));
    block.width = std::ranges::max(block.lengths);
    blocks.push_back(std::move(block));
  }
  return blocks;
}

Tokens input_ids(const TokenBlock& block) {
  Tokens ids;
  for (const int length : block.lengths) {
    ids.insert(ids.end(), static_cast<std::size_t>(length), some_token);
    ids.insert(ids.end(), static_cast<std::size_t>(block.width - length), pad_token);
  }
  return ids;
}

Task<> gather_padded(Rank& rank, Padding padding, int max_length, Count& count) {
  TokenBlock& block = count.blocks[static_cast<std::size_t>(rank.rank())];
  if (padding == Padding::maximum) block.width = max_length;
  if (padding == Padding::longest) {
    const Tokens shape{rows_per_rank, block.width};
    const Tokens shapes = co_await rank.all_gather(shape);
    for (std::size_t i = 1; i < shapes.size(); i += 2)
      block.width = std::max(block.width, static_cast<int>(shapes[i]));
  }
  const Tokens mine = input_ids(block);
  const Tokens all = co_await rank.all_gather(mine);
  count.tokens = std::ssize(all) - std::ranges::count(all, pad_token);
}

Task<> gather_ragged(Rank& rank, Count& count) {
  rankwise::Rows rows;
  for (const int length : count.blocks[static_cast<std::size_t>(rank.rank())].lengths)
    rows.push_back(Tokens(static_cast<std::size_t>(length), some_token));
  const rankwise::Gathered all = co_await rank.call("gather", rank.group().async_gather(rows));
  count.tokens = 0;
  for (const rankwise::View row : all.rows) count.tokens += row.size();
}

Task<> count_in_place(Rank& rank, Count& count) {
  const Tokens ids = input_ids(count.blocks[static_cast<std::size_t>(rank.rank())]);
  rankwise::Metrics metrics(rank.group());
  metrics.count("tokens", ids, {.mask = ids});
  const rankwise::Report report = co_await rank.call("sync", metrics.async_sync());
  count.tokens = report["tokens"].integer();
}

Cost cost_of(std::string name, const Count& count) {
  if (count.performance.ending != Ending::done) return {std::move(name), 0, "undefined"};
  const std::size_t bytes = count.performance.bytes;
  return {std::move(name), bytes, counted(static_cast<std::int64_t>(bytes), "byte")};
}

Run run_of(const Count& count, double truth) {
  const Performance& performance = count.performance;
  const std::string cost =
      cost_of("", count).text + " to each rank, in " +
      counted(static_cast<std::int64_t>(performance.collectives), "collective");
  return conclude(performance, judge(static_cast<double>(count.tokens), {truth}, cost));
}

}  // namespace

ShapesLesson shapes_lesson(const ShapesSettings& settings) {
  require_within("ranks", settings.world_size, 1, 8);
  require_within("max-length", settings.max_length, 128, 4096);
  const std::vector<TokenBlock> batches = collated_batches(settings);
  double truth = 0;
  for (const TokenBlock& batch : batches)
    truth += std::reduce(batch.lengths.begin(), batch.lengths.end());

  ShapesLesson lesson;
  const auto run = [&](std::string name, const auto& program) {
    Count count{.blocks = batches};
    count.performance = perform({.world_size = settings.world_size, .timed = false},
                                [&](Rank& rank) { return program(rank, count); });
    lesson.costs.push_back(cost_of(std::move(name), count));
    return count;
  };
  for (const auto& [padding, name] : {std::pair(Padding::none, "Gather as they are"),
                                      std::pair(Padding::maximum, "Pad to the maximum"),
                                      std::pair(Padding::longest, "Pad to the longest")}) {
    const Count count = run(name, [&](Rank& rank, Count& result) {
      return gather_padded(rank, padding, settings.max_length, result);
    });
    if (padding != settings.padding) continue;
    lesson.comparison.usual = run_of(count, truth);
    lesson.blocks = count.blocks;
  }
  run("rankwise, ragged rows", gather_ragged);
  lesson.comparison.rankwise = run_of(run("rankwise, the count alone", count_in_place), truth);
  lesson.comparison.truth =
      judge(truth, {truth}, "tokens in " + counted(std::ssize(batches) * rows_per_rank, "row"));
  return lesson;
}

}  // namespace lessons
