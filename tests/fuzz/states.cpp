// The readers of what take() gives. The fuzzer's bytes are spliced into a true state, which is
// sealed again.
#include <array>

#include "rankwise/base/snapshot.hpp"

#include "fuzz/peer.hpp"

namespace rankwise::test {
namespace {

void record_every_state(Recorder& recorder) {
  recorder.total("a", {7, 8}, {.by = Keys{"x", "y"}});
  recorder.std("b", {1.0, 2.5});
  recorder.median("c", {3, 1});
  recorder.auroc("d", {0.5, 0.25}, {1, 0});
  recorder.classify("e", {1, 2}, {1, 0}, 3);
  const std::array<std::int8_t, 4> pairs{1, 0, 3, 2};
  recorder.mean("f", View(pairs.data(), DType::int8, {2, 2}), {.shape = {2}});
  recorder.histogram("g", {0.5, 3.0}, {0, 1, 4});
}

detail::Bytes altered(detail::Bytes state, FuzzedDataProvider& input) {
  const auto start =
      state.begin() + input.ConsumeIntegralInRange<std::ptrdiff_t>(0, std::ssize(state));
  const auto end = start + input.ConsumeIntegralInRange<std::ptrdiff_t>(0, state.end() - start);
  const detail::Bytes inserted = input.ConsumeRemainingBytes<std::byte>();
  state.insert(state.erase(start, end), inserted.begin(), inserted.end());
  return state.size() < 16 ? state : detail::finish_snapshot(std::move(state));
}

// What is refused changes nothing, and what is absorbed can be used.
void absorb_altered(auto& node, const Group& group, FuzzedDataProvider& input, const auto& use) {
  node.absorb(node.take(), {.key = "task 1"});
  const detail::Bytes state = node.take();
  node.absorb(state);
  const detail::Bytes before = node.save();
  const bool is_fresh = input.ConsumeBool();
  if (is_fresh) node.discard();
  try {
    node.absorb(altered(state, input), {.key = "node"});
  } catch (const InputError&) {
    require(is_fresh || node.save() == before);
    return;
  }
  require_orderly(group, use);
}

void fuzz_states(FuzzedDataProvider& input) {
  const Group group = Group::solo();
  if (input.ConsumeBool()) {
    Metrics metrics(group);
    record_every_state(metrics);
    absorb_altered(metrics, group, input, [&] { metrics.sync(); });
    return;
  }
  EvaluationOptions options{.allow_missing = true};
  if (input.ConsumeBool()) options.size = 9;
  Evaluation evaluation(group, options);
  const BatchOptions parts{.part = View{0, 3}};
  const bool has_text_ids = input.ConsumeBool();
  Batch rows = has_text_ids ? evaluation.batch({"b", "a"}, parts) : evaluation.batch({2, 5}, parts);
  record_every_state(rows);
  rows.best_of_k("h", {0.5, 2.0}, 1);
  if (input.ConsumeBool()) rows.collect("text", {"a", "bc"});
  if (input.ConsumeBool()) rows.collect("records", Rows::records({{"a", Rows{1, 2}}}));
  // Its rows stay unrecorded.
  if (input.ConsumeBool()) has_text_ids ? evaluation.batch({"c"}) : evaluation.batch({7});
  const bool passes_it_on = input.ConsumeBool();
  absorb_altered(evaluation, group, input, [&] {
    try {
      if (passes_it_on) evaluation.take();
    } catch (const InputError& error) {
      require(error.code() != ErrorCode::invalid_snapshot);
    }
    evaluation.finish();
  });
}

}  // namespace
}  // namespace rankwise::test

RANKWISE_FUZZ_TARGET(rankwise::test::fuzz_states)
