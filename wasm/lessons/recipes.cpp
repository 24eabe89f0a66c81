#include "lessons/recipes.hpp"

#include <algorithm>
#include <array>

namespace lessons {
namespace {

using Rows = std::vector<Row>;

Row row_of(const Dataset& dataset, std::int64_t id, int rank, int step, std::int64_t slot) {
  return {dataset.scores[static_cast<std::size_t>(id)], static_cast<std::int32_t>(id), step,
          static_cast<std::int16_t>(rank), static_cast<std::int16_t>(slot)};
}

Rows run_batch(Rank& rank, const Dataset& dataset, int step) {
  rank.work(step);
  Rows rows;
  for (const std::int64_t id : dataset.plan.batch(rank.rank(), step)) {
    rows.push_back(row_of(dataset, id, rank.rank(), step, std::ssize(rows)));
  }
  return rows;
}

void append(Rows& rows, const Rows& more) { rows.insert(rows.end(), more.begin(), more.end()); }

Rows run_all_batches(Rank& rank, const Dataset& dataset) {
  Rows rows;
  for (int step = 0; step < dataset.steps(rank.rank()); ++step)
    append(rows, run_batch(rank, dataset, step));
  return rows;
}

double sum_of(const Rows& rows) {
  double sum = 0;
  for (const Row& row : rows) sum += row.score;
  return sum;
}

double mean_of(const Rows& rows) { return sum_of(rows) / static_cast<double>(rows.size()); }

void keep_first(Rows& rows, int count) {
  rows.resize(std::min(rows.size(), static_cast<std::size_t>(count)));
}

// What gather_for_metrics does in a loader's last step.
void cut_to_remainder(Rows& rows, const Dataset& dataset) {
  const Loading& loading = dataset.loading;
  const int remainder = dataset.size() % (loading.batch_size * loading.world_size);
  if (!loading.drop_last && remainder > 0) keep_first(rows, remainder);
}

// Trainer gathers a batch's mean loss, once for each of its slots.
void repeat_mean(Rows& rows, const Dataset& dataset) {
  const double mean = mean_of(rows);
  const Row& last = rows.back();
  const bool skewed = dataset.plan.slot(last.rank, last.step, last.slot).filler;
  for (Row& row : rows) {
    row.score = mean;
    row.skewed = skewed;
  }
}

Task<> gather_each_step(Rank& rank, const Dataset& dataset, Recipe recipe, Tally& tally) {
  const int steps = dataset.steps(rank.rank());
  for (int step = 0; step < steps; ++step) {
    Rows batch = run_batch(rank, dataset, step);
    if (recipe == Recipe::trainer_loss) repeat_mean(batch, dataset);
    Rows gathered = co_await rank.all_gather(batch);
    if (recipe != Recipe::gather_each_step && step == steps - 1)
      cut_to_remainder(gathered, dataset);
    if (rank.rank() == 0) append(tally.rows, gathered);
  }
  if (rank.rank() != 0) co_return;
  tally.mean = mean_of(tally.rows);
  tally.ordered = recipe != Recipe::trainer_loss;
}

Task<> gather_once(Rank& rank, const Dataset& dataset, Recipe recipe, Tally& tally) {
  const Rows mine = run_all_batches(rank, dataset);
  Rows gathered = co_await rank.all_gather(mine);
  if (recipe == Recipe::gather_and_cut) keep_first(gathered, dataset.size());
  if (recipe == Recipe::for_metrics_once) cut_to_remainder(gathered, dataset);
  if (rank.rank() == 0) tally = {mean_of(gathered), std::move(gathered)};
}

Task<> rank_0(Rank& rank, const Dataset& dataset, Tally& tally) {
  Rows mine = run_all_batches(rank, dataset);
  if (rank.rank() == 0) tally = {mean_of(mine), std::move(mine), false};
  co_return;
}

// In these three, no row travels. The tally lists them only for the figure.

Task<> mean_of_means(Rank& rank, const Dataset& dataset, Tally& tally) {
  const int steps = dataset.steps(rank.rank());
  const bool same_weight_as_rank_0 = steps == dataset.steps(0);
  double mean = 0;
  for (int step = 0; step < steps; ++step) {
    Rows batch = run_batch(rank, dataset, step);
    mean += mean_of(batch);
    for (Row& row : batch)
      row.skewed = !same_weight_as_rank_0 || std::ssize(batch) != dataset.plan.batch_size(0, 0);
    append(tally.rows, batch);
  }
  mean /= steps;
  co_await rank.all_reduce(std::span(&mean, 1));
  tally.mean = mean / rank.world_size();
  tally.ordered = false;
}

Task<> sum_and_count(Rank& rank, const Dataset& dataset, Tally& tally) {
  const Rows mine = run_all_batches(rank, dataset);
  append(tally.rows, mine);
  std::array<double, 2> totals{sum_of(mine), static_cast<double>(mine.size())};
  co_await rank.all_reduce<double>(totals);
  tally.mean = totals[0] / totals[1];
  tally.ordered = false;
}

// Lightning averages the ranks' sums, and then their counts. The counts are integers, so their
// average is rounded down.
Task<> sync_dist(Rank& rank, const Dataset& dataset, Tally& tally) {
  const Rows mine = run_all_batches(rank, dataset);
  // A rank that has logged nothing has nothing to reduce.
  if (mine.empty()) co_return;
  append(tally.rows, mine);
  double sum = sum_of(mine);
  std::int64_t count = std::ssize(mine);
  co_await rank.all_reduce(std::span(&sum, 1));
  co_await rank.all_reduce(std::span(&count, 1));
  if (rank.rank() != 0) co_return;
  const int world = rank.world_size();
  const std::int64_t average_count = count / world;
  for (Row& row : tally.rows) row.skewed = count % world != 0;
  tally.mean = sum / world / static_cast<double>(average_count);
  tally.ordered = false;
}

// Every rank receives all collected rows, and here one thread does the work of all ranks. So a
// large run asks only for the mean and the ids, and looks up where the rows came from.
bool collects_rows(const Dataset& dataset) {
  return dataset.size() * dataset.loading.world_size <= 20'000;
}

Rows rows_of(const rankwise::EvaluationResult& result, const Dataset& dataset) {
  Rows rows;
  if (collects_rows(dataset)) {
    for (std::int64_t index = 0; index < result.ids.size(); ++index)
      result.rows["row"][index].copy_to(&rows.emplace_back());
    return rows;
  }
  Rows by_id(dataset.scores.size());
  for (int rank = 0; rank < dataset.loading.world_size; ++rank) {
    for (int step = 0; step < dataset.steps(rank); ++step) {
      for (int index = 0; index < dataset.plan.batch_size(rank, step); ++index) {
        const rankwise::Slot slot = dataset.plan.slot(rank, step, index);
        if (!slot.filler)
          by_id[static_cast<std::size_t>(slot.id)] = row_of(dataset, slot.id, rank, step, index);
      }
    }
  }
  for (const std::int64_t id : result.ids) rows.push_back(by_id[static_cast<std::size_t>(id)]);
  return rows;
}

Task<> with_rankwise(Rank& rank, const Dataset& dataset, Tally& tally) {
  rankwise::Evaluation evaluation(
      rank.group(), {.plan = dataset.plan, .allow_missing = dataset.loading.drop_last});
  for (int step = 0; step < dataset.steps(rank.rank()); ++step) {
    const Rows rows = run_batch(rank, dataset, step);
    const rankwise::Shape count{std::ssize(rows)};
    rankwise::Batch batch = evaluation.batch();
    batch.mean("score", rankwise::View(&rows[0].score, rankwise::DType::float64, count,
                                       {sizeof(Row) / sizeof(double)}));
    if (collects_rows(dataset))
      batch.collect("row",
                    rankwise::View(rows.data(), rankwise::DType::uint8, {count[0], sizeof(Row)}));
  }
  const rankwise::EvaluationResult result = co_await rank.call("finish", evaluation.async_finish());
  if (rank.rank() == 0 && result.metrics.contains("score"))
    tally = {result.metrics["score"], rows_of(result, dataset), true,
             result.coverage.missing.size()};
}

}  // namespace

bool gathers_each_step(Recipe recipe) {
  return recipe == Recipe::gather_each_step || recipe == Recipe::for_metrics_each_step ||
         recipe == Recipe::trainer_loss;
}

bool needs_accelerate(Recipe recipe) {
  return recipe == Recipe::for_metrics_each_step || recipe == Recipe::for_metrics_once ||
         recipe == Recipe::trainer_loss;
}

Loading loading_for(Recipe recipe, Loading wanted) {
  if (needs_accelerate(recipe)) wanted.sampler = Sampler::accelerate;
  if (recipe == Recipe::sync_dist && wanted.sampler == Sampler::accelerate)
    wanted.sampler = Sampler::torch;
  return wanted;
}

Evaluated evaluate(const Dataset& dataset, Recipe recipe, const Staging& staging) {
  Tally tally;
  Performance performance = perform(staging, [&](Rank& rank) {
    if (gathers_each_step(recipe)) return gather_each_step(rank, dataset, recipe, tally);
    switch (recipe) {
      case Recipe::rank_0: return rank_0(rank, dataset, tally);
      case Recipe::mean_of_means: return mean_of_means(rank, dataset, tally);
      case Recipe::sum_and_count: return sum_and_count(rank, dataset, tally);
      case Recipe::sync_dist: return sync_dist(rank, dataset, tally);
      case Recipe::rankwise: return with_rankwise(rank, dataset, tally);
      default: return gather_once(rank, dataset, recipe, tally);
    }
  });
  if (performance.ending != Ending::done) tally = {};
  return {std::move(performance), std::move(tally)};
}

}  // namespace lessons
