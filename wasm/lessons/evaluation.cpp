#include "lessons/evaluation.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "rankwise/base/text.hpp"

#include "stage/numbers.hpp"

namespace lessons {
namespace {

using rankwise::detail::concat;

Answer answer_of(const Tally& tally, const Audit& audit, const Truth& truth) {
  if (std::isnan(tally.mean) && !tally.rows.empty())
    return {Verdict::wrong, "NaN", "A rank without batches divides 0 by 0, and the sum spreads it"};
  Answer answer = judge(tally.mean, truth, audit.summary);
  const bool close = answer.verdict == Verdict::right || answer.verdict == Verdict::rounded;
  const bool once_each = std::ranges::count(audit.marks, Mark::repeated) == 0 &&
                         audit.marks.size() == audit.found.size();
  const bool in_order = std::ranges::count(audit.marks, Mark::misplaced) == 0;
  if (close && !(once_each && in_order)) answer.verdict = Verdict::misordered;
  if (tally.reported_missing > 0) answer.verdict = Verdict::incomplete;
  return answer;
}

int victim_of(const Fault& fault, const Dataset& dataset) {
  return std::min(fault.rank, dataset.loading.world_size - 1);
}

std::optional<Mishap> mishap_for(const std::optional<Fault>& fault, const Dataset& dataset,
                                 Recipe recipe) {
  if (!fault) return std::nullopt;
  require_within("victim", fault->rank, 0, most_ranks - 1);
  require_within("at", fault->batch, 1, most_samples);
  const int rank = victim_of(*fault, dataset);
  const int step = std::max(std::min(fault->batch, dataset.steps(rank)) - 1, 0);
  return Mishap{fault->kind, rank, step, gathers_each_step(recipe) ? step : 0};
}

std::pair<Run, Flow> run_and_draw(const Dataset& dataset, Recipe recipe,
                                  const std::optional<Fault>& fault, const Truth& truth) {
  const Staging staging = stage_for(dataset, mishap_for(fault, dataset, recipe));
  Evaluated run = evaluate(dataset, recipe, staging);
  const Audit audit(dataset, run.tally);
  Flow flow = draw_flow(dataset, staging, run, audit);
  return {conclude(std::move(run.performance), answer_of(run.tally, audit, truth)),
          std::move(flow)};
}

}  // namespace

Answer truth_of(const Dataset& dataset) {
  return {Verdict::right, briefly(exact_mean(dataset.scores).value),
          counted(dataset.size(), "row")};
}

EvaluationLesson evaluation_lesson(const Dataset& dataset, Recipe recipe,
                                   const std::optional<Fault>& fault) {
  const Truth truth = exact_mean(dataset.scores);
  auto [usual, usual_flow] = run_and_draw(dataset, recipe, fault, truth);
  auto [ours, our_flow] = run_and_draw(dataset, Recipe::rankwise, fault, truth);
  return {{truth_of(dataset), std::move(usual), std::move(ours)},
          std::move(usual_flow),
          std::move(our_flow),
          dataset.size(),
          dataset.loading.world_size,
          dataset.steps(fault ? victim_of(*fault, dataset) : 0),
          needs_accelerate(recipe)};
}

Trial try_recipe(const Dataset& dataset, Recipe recipe) {
  const Truth truth = exact_mean(dataset.scores);
  Evaluated run =
      evaluate(dataset, recipe, {.world_size = dataset.loading.world_size, .timed = false});
  const Answer if_done = answer_of(run.tally, Audit(dataset, run.tally), truth);
  Trial trial{conclude(std::move(run.performance), if_done).answer, "", 0};
  const Verdict verdict = trial.answer.verdict;
  const double difference = run.tally.mean - truth.value;
  if (verdict != Verdict::wrong && verdict != Verdict::incomplete) return trial;
  if (std::isnan(difference)) return {trial.answer, "NaN", 4};
  if (std::abs(difference) <= truth.slack) return trial;

  const double percent = 100 * std::abs(difference / truth.value);
  // A percentage of what may be rounding alone would mean nothing.
  const bool near_zero = std::abs(truth.value) <= truth.slack;
  const char* const sign = difference < 0 ? "−" : "+";
  trial.error = near_zero ? concat(sign, with_digits(std::abs(difference), 2))
                          : concat(sign, with_digits(percent, percent < 99 ? 2 : 4), "%");
  trial.severity =
      1 + static_cast<int>(std::ranges::count_if(std::array{0.1, 1.0, 10.0},
                                                 [&](double step) { return percent >= step; }));
  return trial;
}

}  // namespace lessons
