#include "lessons/uneven.hpp"

#include <numeric>

#include "stage/numbers.hpp"

namespace lessons {
namespace {

using Ids = std::vector<std::int64_t>;

constexpr int batch_rows = 12;

struct Result {
  double mean = no_number;
  std::int64_t rows = 0;
};

int batches_of(const Rank& rank, const UnevenSettings& settings) {
  return settings.batches[static_cast<std::size_t>(rank.rank())];
}

Ids read_batch(const Rank& rank, const UnevenSettings& settings, int step) {
  Ids ids(batch_rows);
  std::iota(ids.begin(), ids.end(), (rank.rank() * settings.batches[0] + step) * batch_rows);
  return ids;
}

Task<> usual_loop(Rank& rank, const UnevenSettings& settings, Result& result) {
  double sum = 0;
  std::int64_t rows = 0;
  for (int step = 0; step < batches_of(rank, settings); ++step) {
    rank.work(step);
    const Ids batch = read_batch(rank, settings, step);
    if (settings.training) co_await rank.all_reduce_gradients();
    const Ids gathered = co_await rank.all_gather(batch);
    sum += static_cast<double>(std::reduce(gathered.begin(), gathered.end()));
    rows += std::ssize(gathered);
  }
  rank.report("with " + counted(rows, "row"));
  result = {sum / static_cast<double>(rows), rows};
}

Task<> rankwise_loop(Rank& rank, const UnevenSettings& settings, Result& result) {
  rankwise::Evaluation evaluation(rank.group());
  rankwise::Lockstep lockstep(rank.group());
  for (int step = 0;; ++step) {
    const bool has_batch = step < batches_of(rank, settings);
    bool goes_on = has_batch;
    if (settings.training) goes_on = co_await rank.call("next", lockstep.async_next(has_batch));
    if (!goes_on) break;
    rank.work(step, has_batch ? "batch" : "filler");
    if (settings.training) co_await rank.all_reduce_gradients();
    if (!has_batch) continue;
    const Ids ids = read_batch(rank, settings, step);
    evaluation.batch(ids).mean("score", ids);
  }
  const rankwise::EvaluationResult all = co_await rank.call("finish", evaluation.async_finish());
  rank.report("with " + counted(all.ids.size(), "row"));
  if (!all.ids.empty()) result = {all.metrics["score"], all.ids.size()};
}

}  // namespace

Comparison uneven_lesson(const UnevenSettings& settings) {
  for (const int batches : settings.batches) require_within("batches", batches, 0, 6);
  std::vector<double> scores(static_cast<std::size_t>(settings.batches[0] + settings.batches[1]) *
                             batch_rows);
  std::iota(scores.begin(), scores.end(), 0);
  const Truth truth = exact_mean(scores);

  const auto run = [&](const auto& program) {
    Result result;
    Performance performance =
        perform({2}, [&](Rank& rank) { return program(rank, settings, result); });
    return conclude(std::move(performance), judge(result.mean, truth, counted(result.rows, "row")));
  };
  return {judge(truth.value, truth, counted(std::ssize(scores), "row")), run(usual_loop),
          run(rankwise_loop)};
}

}  // namespace lessons
