// The readers of snapshots. The fuzzer's bytes are spliced into a true one, which is sealed again.
#include "rankwise/base/snapshot.hpp"

#include "fuzz/peer.hpp"

namespace rankwise::test {
namespace {

void record(Recorder& recorder) {
  recorder.total("a", {7, 8}, {.by = Keys{"x", "y"}});
  recorder.std("b", {1.0, 2.5});
  recorder.median("c", {3, 1});
  recorder.auroc("d", {0.5, 0.25}, {1, 0});
  recorder.classify("e", {1, 2}, {1, 0}, 3);
  recorder.histogram("h", {0.5, 7.0}, {0, 1, 2});
  constexpr std::array pairs{1, 2, 3, 4};
  recorder.max("s", View(pairs.data(), DType::int32, {2, 2}), {.by = Keys{5, 6}, .shape = {2}});
  const std::array square{0.5, 2.0, -1.0, 3.0};
  recorder.covariance("m", View(square.data(), DType::float64, {2, 2}));
  recorder.covariance("n", View(square.data(), DType::float64, {2, 2, 1}));
  recorder.correlation("o", {1.0, 2.5}, {3, 1});
  recorder.sem("p", {1.0, 2.5});
  recorder.top_k("q", View(square.data(), DType::float64, {2, 2}), {1, 0}, 1);
}

detail::Bytes spliced(detail::Bytes snapshot, FuzzedDataProvider& input) {
  const bool sealed = input.ConsumeIntegral<std::uint8_t>() != 0;
  const auto start =
      snapshot.begin() + input.ConsumeIntegralInRange<std::ptrdiff_t>(0, std::ssize(snapshot));
  const auto end = start + input.ConsumeIntegralInRange<std::ptrdiff_t>(0, snapshot.end() - start);
  const detail::Bytes inserted = input.ConsumeRemainingBytes<std::byte>();
  snapshot.insert(snapshot.erase(start, end), inserted.begin(), inserted.end());
  if (!sealed || snapshot.size() < 16) return snapshot;
  return detail::finish_snapshot(std::move(snapshot));
}

// What is refused changes nothing, and what is taken can be used.
void load_into(auto& owner, const Group& group, FuzzedDataProvider& input, const auto& use) {
  const detail::Bytes before = owner.save();
  try {
    if constexpr (requires { owner.load_from_python(before); }) {
      input.ConsumeBool() ? owner.load_from_python(spliced(before, input))
                          : owner.load(spliced(before, input));
    } else {
      owner.load(spliced(before, input));
    }
  } catch (const InputError&) {
    require(owner.save() == before);
    return;
  }
  require_orderly(group, use);
}

void fuzz(FuzzedDataProvider& input) {
  const Group group = Group::solo();
  if (input.ConsumeBool()) {
    Metrics metrics(group);
    record(metrics);
    metrics.last("r", {0.5, 2.0}, 7);
    metrics.throughput("t", 12, 0.25, 7);
    load_into(metrics, group, input, [&] { metrics.sync(); });
    return;
  }
  EvaluationOptions options{.allow_missing = true};
  if (input.ConsumeBool()) options.size = 9;
  Evaluation evaluation(group, options);
  Batch rows = evaluation.batch({2, 5}, {.part = View{0, 3}});
  record(rows);
  rows.pass_at_k("pass", {1, 0}, 1, {.by = Keys{"x", "y"}});
  rows.best_of_k("best", {0.5, 2.0}, 1);
  rows.mean("interval", {0.5, 2.0}, {.weight = View{1, 3}, .interval = 0.9, .resamples = 100});
  if (input.ConsumeBool()) rows.collect("text", {"a", "bc"});
  if (input.ConsumeBool()) rows.collect("records", Rows::records({{"a", Rows{1, 2}}}));
  load_into(evaluation, group, input, [&] {
    const Indices resumed = evaluation.resumed();
    require(evaluation.finish().coverage.samples == resumed.size());
  });
}

}  // namespace
}  // namespace rankwise::test

RANKWISE_FUZZ_TARGET(rankwise::test::fuzz)
