#include "lessons/flow.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace lessons {
namespace {

constexpr int most_ranks_drawn = 8;
constexpr int most_steps_drawn = 8;
constexpr int most_slots_drawn = 16;
constexpr int few_slots = 6;
constexpr int most_cells_drawn = 320;
constexpr int most_lost_samples_added = 12;

// All numbers below `count` if `whole`, or else those of `wanted` that are.
std::vector<int> choose(int count, bool whole, const std::set<int>& wanted) {
  std::vector<int> chosen;
  for (int number = 0; number < count; ++number) {
    if (whole || wanted.contains(number)) chosen.push_back(number);
  }
  return chosen;
}

// The number of real samples in a batch, which come before its filler.
int real_slots(const Dataset& dataset, int rank, int step) {
  int slots = static_cast<int>(dataset.plan.batch_size(rank, step));
  while (slots > 0 && dataset.plan.slot(rank, step, slots - 1).filler) --slots;
  return slots;
}

// Where the samples run out: the first rank whose last batch is not as full as rank 0's could be.
int first_short_rank(const Dataset& dataset) {
  const int last = dataset.steps(0) - 1;
  for (int rank = 0; last >= 0 && rank < dataset.loading.world_size; ++rank) {
    if (dataset.steps(rank) <= last ||
        real_slots(dataset, rank, last) < real_slots(dataset, 0, last))
      return rank;
  }
  return 0;
}

int name_slot(int rank, int step, int index) {
  return (step * most_ranks + rank) * largest_batch + index;
}

struct Timing {
  int starts;
  /// When the next collective ends, or the lane if there is none.
  int delivered;
};

// For each step that the lane shows, in order.
std::vector<Timing> timings_of(const Lane& lane) {
  std::vector<Timing> timings;
  std::size_t undelivered = 0;
  for (const Span& span : lane.spans) {
    if (span.kind == Span::Kind::work) timings.push_back({span.from + 1, lane.end()});
    if (span.kind != Span::Kind::exchange) continue;
    for (; undelivered < timings.size(); ++undelivered) timings[undelivered].delivered = span.to;
  }
  return timings;
}

// Collects the cells that are drawn, and counts those between them.
template <class CellAt>
Strip fold(int count, const CellAt& cell_at) {
  Strip strip;
  for (int index = 0; index < count; ++index) {
    if (std::optional<Cell> cell = cell_at(index)) {
      cell->skipped = std::exchange(strip.skipped, 0);
      strip.cells.push_back(*cell);
    } else {
      ++strip.skipped;
    }
  }
  return strip;
}

Strip draw_batch(const Dataset& dataset, int rank, int step, int tick) {
  const int size = static_cast<int>(dataset.plan.batch_size(rank, step));
  const int real = real_slots(dataset, rank, step);
  const bool whole = size <= (dataset.size() <= most_cells_drawn ? most_slots_drawn : few_slots);
  return fold(size, [&](int index) -> std::optional<Cell> {
    const bool matters = index < 3 || index == size - 1 || index == real - 1 || index == real;
    if (!whole && !matters) return std::nullopt;
    const rankwise::Slot slot = dataset.plan.slot(rank, step, index);
    return Cell{static_cast<int>(slot.id), slot.filler ? Mark::filler : Mark::plain, tick,
                name_slot(rank, step, index)};
  });
}

}  // namespace

Staging stage_for(const Dataset& dataset, const std::optional<Mishap>& mishap) {
  const int world = dataset.loading.world_size;
  const int steps = dataset.steps(0);
  const int edge = first_short_rank(dataset);
  Staging staging{world, mishap};
  staging.shown_ranks = choose(world, world <= most_ranks_drawn,
                               {0, 1, edge - 1, edge, world - 1, mishap ? mishap->rank : 0});
  const auto cells = std::ssize(staging.shown_ranks) * steps *
                     std::min(dataset.loading.batch_size, most_slots_drawn);
  // Ranks differ by one step at most, so every rank's last step is among these.
  staging.shown_steps = choose(steps, steps <= most_steps_drawn && cells <= most_cells_drawn,
                               {0, steps - 2, steps - 1, mishap ? mishap->step : 0});
  return staging;
}

Flow draw_flow(const Dataset& dataset, const Staging& staging, const Evaluated& run,
               const Audit& audit) {
  const Timeline& timeline = run.performance.timeline;
  Flow flow;
  std::map<int, int> delivery_of_slot;
  std::set<int> drawn_ids{0, dataset.size() - 1};
  for (const Lane& lane : timeline.lanes) {
    Shard& shard = flow.shards.emplace_back(Shard{lane.rank, {}});
    int next_step = 0;
    for (const Timing& timing : timings_of(lane)) {
      const int step = staging.shown_steps[shard.steps.size()];
      shard.steps.push_back(
          {draw_batch(dataset, lane.rank, step, timing.starts), step - next_step});
      next_step = step + 1;
      for (const Cell& cell : shard.steps.back().batch.cells) {
        delivery_of_slot[cell.slot] = timing.delivered;
        drawn_ids.insert(cell.id);
      }
    }
  }

  const std::vector<Row>& rows = run.tally.rows;
  flow.result = fold(static_cast<int>(rows.size()), [&](int index) -> std::optional<Cell> {
    const auto place = static_cast<std::size_t>(index);
    const Row& row = rows[place];
    const auto drawn = delivery_of_slot.find(name_slot(row.rank, row.step, row.slot));
    if (drawn == delivery_of_slot.end()) return std::nullopt;
    return Cell{row.id, audit.marks[place], drawn->second, drawn->first};
  });

  // A run that failed has no result to be missing from.
  const bool finished = run.performance.ending == Ending::done;
  int lost_added = 0;
  flow.dataset = fold(dataset.size(), [&](int id) -> std::optional<Cell> {
    const bool lost = finished && !audit.found[static_cast<std::size_t>(id)];
    const bool drawn = dataset.size() <= most_cells_drawn || drawn_ids.contains(id) ||
                       (lost && lost_added++ < most_lost_samples_added);
    if (!drawn) return std::nullopt;
    return Cell{id, lost ? Mark::lost : Mark::plain};
  });
  return flow;
}

}  // namespace lessons
