// Tables of metric states, with their terms and sums.
#include "fuzz/peer.hpp"

namespace rankwise::test {
namespace {

void fuzz(FuzzedDataProvider& input) {
  const int verbs = input.ConsumeIntegralInRange(0, 2);
  const bool in_derived = input.ConsumeIntegralInRange(0, 7) == 7;
  const Group group(std::make_unique<SplicingPeer>(input, in_derived ? 1 : 0));
  Metrics metrics(group);
  if (in_derived) {
    metrics.derive("y", [](const Report& report) { return report["a"]; });
    metrics.derive("z", [](const Report& report) { return report["b"]; });
  }
  metrics.total("b", 7);
  // A payload must fit the first envelope, so each run takes some of the verbs.
  if (verbs == 2) {
    const std::array<std::int8_t, 4> flags{1, 0, 1, 1};
    const View tags(flags.data(), DType::int8, {2, 2});
    metrics.classify("a", tags, tags, 2, {.multilabel = true});
    metrics.classify("c", {1, 1}, {1, 0}, 2, {.average = Average::binary});
    metrics.auroc("d", tags, tags, {.average = Average::weighted});
    metrics.average_precision("e", {0.5, 0.25, 0.5}, {1, 0, 0});
  } else if (verbs == 1) {
    metrics.std("a", {1.0, 2.5}, {.shard = 0});
    metrics.median("c", {3, 1, 3}, {.by = Keys{"x", "", "x"}});
    metrics.auroc("d", {0.5, 0.25}, {1, 0});
    metrics.classify("e", {1, 2}, {1, 0}, 3);
    metrics.ratio("f", 1, 3);
    metrics.max("g", {4, -1}, {.shard = 0, .shape = {2}});
  } else {
    metrics.mean("a", {0.1, -3e5}, {.weight = 0.3});
    metrics.min("c", 2.5F);
    metrics.max("d", -4);
    metrics.count("e", 0);
    metrics.sum("f", 1e-300);
    metrics.histogram("h", {0.5, 7.0}, {0, 1, 2});
  }
  require_orderly(group, [&] { require(metrics.sync({.reset = false}).count("a") >= 2); });
  require(metrics.local()["b"].integer() == 7);
}

}  // namespace
}  // namespace rankwise::test

RANKWISE_FUZZ_TARGET(rankwise::test::fuzz)
