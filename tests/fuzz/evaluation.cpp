// Ledgers of ids and of plans, what was loaded, collected fields, and what survivors hold.
#include "fuzz/peer.hpp"

namespace rankwise::test {
namespace {

template <class Collected>
void require_whole(const Collected& collected) {
  require(collected.parts.size() == collected.ids.size());
  for (const auto& [name, rows] : collected.rows) require(rows.size() == collected.ids.size());
}

void fuzz(FuzzedDataProvider& input) {
  const bool by_plan = input.ConsumeBool();
  const bool with_parts = input.ConsumeBool();
  const bool with_fields = input.ConsumeBool();
  EvaluationOptions options{.allow_missing = input.ConsumeBool(),
                            .allow_repeats = !by_plan && input.ConsumeBool()};
  if (input.ConsumeBool()) options.size = 7;
  const Plan plan = Plan::batch_shard(7, {.batch_size = 2, .world_size = 2});
  if (by_plan) options.plan = plan;
  const auto exchange = input.ConsumeIntegralInRange<std::uint64_t>(0, 2);
  if (input.ConsumeBool()) options.root = 0;
  if (input.ConsumeBool()) options.sink = require_whole<Chunk>;
  std::vector<std::byte> saved;
  if (input.ConsumeBool()) {
    Evaluation earlier(Group::solo(), {.size = by_plan ? 7 : options.size, .sink = options.sink});
    Batch rows = earlier.batch({5});
    if (with_fields) rows.collect("text", {"d"});
    saved = earlier.save();
  }

  const bool regroups = input.ConsumeBool();
  const Group group(std::make_unique<SplicingPeer>(input, exchange));
  // The input is used up, so a second peer is only a mirror.
  const Group own = regroups ? Group(std::make_unique<SplicingPeer>(input, 0)) : group;
  Evaluation evaluation(own, options);
  if (!saved.empty()) evaluation.load(saved);
  for (const std::vector<std::int64_t>& ids : evaluation.plan().value_or(plan).batches(0)) {
    Batch rows =
        evaluation.batch(ids, {.part = with_parts ? std::optional<View>(1) : std::nullopt});
    rows.mean("x", ids);
    if (with_fields) rows.collect("text", {"a", "bc"});
  }
  if (regroups) {
    if (options.sink) require_orderly(own, [&] { evaluation.flush(); });
    require_orderly(group, [&] { evaluation.save(group); });
    return;
  }
  require_orderly(group, [&] {
    const EvaluationResult result = evaluation.finish();
    require_whole(result);
    const Coverage& coverage = result.coverage;
    // A sample with several parts may be both seen and unrecorded.
    const std::int64_t accounted = coverage.samples + coverage.missing.size();
    if (options.size) require(accounted <= 7 && accounted + coverage.unrecorded.size() >= 7);
  });
}

}  // namespace
}  // namespace rankwise::test

RANKWISE_FUZZ_TARGET(rankwise::test::fuzz)
