#include "rankwise/evaluation/plan_ledger.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/data/elements.hpp"

namespace rankwise::detail {
namespace {

std::int64_t count_rows(const View& part, std::int64_t samples) {
  require_integers(part, "parts");
  if (part.shape().empty()) return samples;
  if (part.shape().size() > 1 || part.size() == 0 || part.size() % samples != 0) {
    throw InputError(
        ErrorCode::invalid_shape,
        concat(
            "The parts have shape ", to_string(part.shape()), ", and the plan's batch has ",
            counted(samples, "sample"),
            ". Give one part for all rows, or one for each, with as many rows for every sample."));
  }
  return part.size();
}

}  // namespace

Indices PlanLedger::remaining(const Plan& plan, const RowSet& done) {
  const auto& order = sharding_of(plan).order;
  if (!order) return done.absent(plan.size());
  Indices ids;
  for (const std::int64_t id : *order) {
    if (!done.contains(id)) ids.push_back(id);
  }
  return ids;
}

BatchSpan PlanLedger::open_batch(const BatchIds& given) {
  const auto [ids, part, texts] = given;
  if (texts != nullptr) {
    throw InputError(ErrorCode::invalid_dtype,
                     "A plan's ids are integers. For text ids, give the evaluation a size in place "
                     "of the plan.");
  }
  const std::int64_t step = batches_opened_;
  if (step == plan_.steps(mine_.shard)) {
    throw InputError(ErrorCode::invalid_argument,
                     concat("The plan has no batch ", step, " for rank ", mine_.shard,
                            ". Check that the loader matches it: ", to_string(plan_), "."));
  }
  const std::int64_t samples = plan_.batch_size(mine_.shard, step);
  const std::int64_t rows = part != nullptr ? count_rows(*part, samples) : samples;
  if (ids != nullptr) require_integers(*ids, "ids");
  if (ids != nullptr && ids->shape() != Shape{rows}) {
    throw InputError(ErrorCode::invalid_shape,
                     concat("The ids have shape ", to_string(ids->shape()),
                            ", but the plan's batch ", step, " has ", counted(rows, "row"),
                            ". Check that the loader matches it: ", to_string(plan_), "."));
  }
  const std::int64_t live_rows = real_slots(mine_.shard, step) * (rows / samples);
  return {batches_opened_++, rows, live_rows, std::exchange(live_rows_, live_rows_ + live_rows)};
}

void PlanLedger::enter_batch(const BatchSpan& batch, const BatchIds& given) {
  const auto [ids, part, texts] = given;
  if (part != nullptr) {
    std::vector<std::int64_t> parts = read_integers(*part, "parts");
    parts.resize(static_cast<std::size_t>(batch.rows), parts.front());
    mine_.parts.emplace(batch.number, std::move(parts));
  }
  if (ids != nullptr && !mine_.first_surprise)
    mine_.first_surprise = compare_with_plan(*ids, batch);
  ++mine_.end_step;
}

std::optional<PlanLedger::Surprise> PlanLedger::compare_with_plan(const View& ids,
                                                                  const BatchSpan& batch) const {
  const std::int64_t step = batch.number;
  const std::vector<std::int64_t> given = read_integers(ids, "ids");
  const std::vector<std::int64_t> planned = plan_.batch(mine_.shard, step);
  // Filler may differ: a loader that skips the batches of a snapshot pads from the start.
  for (std::size_t row = 0; std::cmp_less(row, batch.live_rows); ++row) {
    const std::int64_t id = planned[row / (given.size() / planned.size())];
    if (given[row] != id) return Surprise{step, given[row], id};
  }
  return std::nullopt;
}

Texts PlanLedger::ids_of(const BatchSpan& batch) const {
  const std::vector<std::int64_t> planned = plan_.batch(mine_.shard, batch.number);
  Texts ids(static_cast<std::size_t>(batch.rows));
  for (std::size_t row = 0; row < ids.size(); ++row)
    ids[row] = concat(planned[row / (ids.size() / planned.size())]);
  return ids;
}

void PlanLedger::settle() {
  mine_.first_step = mine_.end_step;
  mine_.parts.clear();
  live_rows_ = 0;
}

void PlanLedger::require_no_surprise(std::span<const Steps> all) {
  RankAnswers surprises;
  for (const Steps& steps : all) {
    if (const std::optional<Surprise>& surprise = steps.first_surprise) {
      surprises.add(steps.rank, concat("id ", surprise->given, " for ", surprise->planned,
                                       " in batch ", surprise->step));
    }
  }
  if (surprises.empty()) return;
  throw AgreedError(ErrorCode::invalid_id,
                    concat("The loader does not follow the plan: it gave ", surprises.summary(),
                           ". If it shuffles, give the plan its order=."),
                    surprises.ranks());
}

void PlanLedger::mark_replicas(std::span<Steps> all) {
  const auto work_of = [](const Steps& steps) {
    return std::tie(steps.shard, steps.first_step, steps.end_step, steps.parts, steps.idle);
  };
  std::map<decltype(work_of(all.front())), std::size_t> lowest;
  for (std::size_t source = 0; source < all.size(); ++source) {
    const auto [found, is_lowest] = lowest.try_emplace(work_of(all[source]), source);
    if (!is_lowest) all[source].replica_of = found->second;
  }
}

std::int64_t PlanLedger::real_slots(int shard, std::int64_t step) const {
  return std::clamp<std::int64_t>(sharding_.layout(shard).share - (step * sharding_.batch_size), 0,
                                  plan_.batch_size(shard, step));
}

std::int64_t PlanLedger::slots_taken(const Steps& steps) const {
  return std::min(steps.end_step * sharding_.batch_size, sharding_.layout(steps.shard).slots);
}

void PlanLedger::write(Writer& out) const {
  out.count(mine_.shard);
  out.count(mine_.first_step);
  out.count(mine_.end_step - mine_.first_step);
  out.varint(mine_.parts.size());
  for (const auto& [step, parts] : mine_.parts) {
    out.count(step);
    out.varint(parts.size());
    for (const std::int64_t part : parts) out.integer(part);
  }
  out.flag(mine_.first_surprise.has_value());
  if (const std::optional<Surprise>& surprise = mine_.first_surprise) {
    for (const std::int64_t number : {surprise->step, surprise->given, surprise->planned})
      out.integer(number);
  }
}

void PlanLedger::read_steps(Reader& in, Steps& steps) const {
  steps.rank = in.sender();
  steps.shard = static_cast<int>(in.count(plan_.world_size() - 1));
  steps.first_step = in.count(plan_.steps(steps.shard));
  steps.end_step = steps.first_step + in.count(plan_.steps(steps.shard) - steps.first_step);
  for (std::size_t left = in.list_length(); left > 0; --left) {
    const std::int64_t step = in.count(steps.end_step - 1);
    std::vector<std::int64_t> parts(in.list_length());
    for (std::int64_t& part : parts) part = in.integer();
    in.require(!parts.empty() && std::ssize(parts) % plan_.batch_size(steps.shard, step) == 0,
               "its parts do not fit the plan");
    in.require(steps.parts.emplace(step, std::move(parts)).second, "a batch has parts twice");
  }
  if (in.flag()) steps.first_surprise = {in.integer(), in.integer(), in.integer()};
  in.require_end();
}

void PlanLedger::select(Selection& selection, Inbox& inbox, const SelectOptions& options) const {
  std::vector<Steps> all(inbox.size());
  for (std::size_t source = 0; source < all.size(); ++source) {
    read_steps(inbox[source], all[source]);
    all[source].idle = options.idle_batches[source];
  }
  if (options.faults == Faults::raise) require_no_surprise(all);
  // Unless the user gives shards, each rank has its own.
  const bool may_share =
      std::ranges::adjacent_find(all, std::greater_equal(), &Steps::shard) != all.end();
  if (may_share) mark_replicas(all);

  // Counting will do if each shard's batches were taken once, from the first on, with a row a
  // sample.
  bool countable = !options.has_fields && !options.own_source && options.settled.flushes == 0;
  std::set<int> shards;
  for (const Steps& steps : all) {
    if (steps.replica_of || steps.end_step == 0) continue;
    countable = countable && steps.first_step == 0 && steps.parts.empty() && steps.idle.empty() &&
                (!may_share || shards.insert(steps.shard).second);
  }
  if (countable) {
    select_by_counting(selection, all, options);
  } else {
    selection = select_by_listing(all, options);
  }

  selection.replica_of.resize(all.size());
  std::ranges::transform(all, selection.replica_of.begin(), &Steps::replica_of);
  for (const Steps& steps : all) {
    const Layout layout = sharding_.layout(steps.shard);
    if (slots_taken(steps) < std::min(layout.slots, layout.share))
      selection.unfinished_ranks.push_back(steps.rank);
  }
}

Selection PlanLedger::select_by_listing(std::span<const Steps> all,
                                        const SelectOptions& options) const {
  Listing listing(options);
  std::int64_t dropped_rows = 0;
  for (const Steps& steps : all) {
    listing.start_source(steps.rank, steps.first_step);
    for (std::int64_t step = steps.first_step; step < steps.end_step; ++step) {
      const std::vector<std::int64_t> ids = plan_.batch(steps.shard, step);
      const auto given = steps.parts.find(step);
      const std::vector<std::int64_t> parts =
          given != steps.parts.end() ? given->second : std::vector<std::int64_t>(ids.size());
      const std::size_t rows_per_sample = parts.size() / ids.size();
      const std::size_t live =
          steps.replica_of
              ? 0
              : static_cast<std::size_t>(real_slots(steps.shard, step)) * rows_per_sample;
      const bool is_idle = std::ranges::binary_search(steps.idle, step);
      listing.start_batch(is_idle);
      for (std::size_t i = 0; i < live; ++i) listing.add(ids[i / rows_per_sample], parts[i]);
      if (!is_idle) dropped_rows += static_cast<std::int64_t>(parts.size() - live);
    }
  }
  Selection selection = std::move(listing).select(/*under_plan=*/true);
  selection.repeats += dropped_rows;
  return selection;
}

void PlanLedger::select_by_counting(Selection& selection, std::span<const Steps> all,
                                    const SelectOptions& options) const {
  // With only the slots that were taken and hold no filler.
  const auto layout_of = [this](const Steps& steps) {
    Layout layout = sharding_.layout(steps.shard);
    layout.slots = steps.replica_of ? 0 : std::min(slots_taken(steps), layout.share);
    return layout;
  };
  std::int64_t samples = 0;
  for (const Steps& steps : all) {
    const std::int64_t real = layout_of(steps).slots;
    samples += real;
    selection.repeats += slots_taken(steps) - real;
  }
  if (samples == options.size) {
    const std::int64_t part = 0;
    selection.rows.add(0, samples, {&part, 1});
    return;
  }
  std::vector<Layout> seen;
  for (const Steps& steps : all) seen.push_back(layout_of(steps));
  // Slot by slot, so that neighbouring ids arrive together and the set stays small.
  for (std::int64_t slot = 0; !seen.empty(); ++slot) {
    std::erase_if(seen, [slot](const Layout& layout) { return layout.slots <= slot; });
    for (const Layout& layout : seen) selection.rows.add(sharding_.id_at(layout.position(slot)), 0);
  }
}

}  // namespace rankwise::detail
