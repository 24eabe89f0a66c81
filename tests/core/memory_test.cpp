// Counts what each rank's thread has on the heap.
#include <cstdlib>
#include <new>

#include <malloc.h>

#include "support/checks.hpp"

namespace {

struct Heap {
  std::int64_t held = 0;
  std::int64_t peak = 0;
  std::int64_t allocations = 0;
};
thread_local Heap heap;

}  // namespace

[[gnu::noinline]] void* operator new(std::size_t size) {
  void* const memory = std::malloc(std::max<std::size_t>(size, 1));
  if (memory == nullptr) throw std::bad_alloc();
  heap.held += static_cast<std::int64_t>(malloc_usable_size(memory));
  heap.peak = std::max(heap.peak, heap.held);
  ++heap.allocations;
  return memory;
}
[[gnu::noinline]] void operator delete(void* memory) noexcept {
  heap.held -= static_cast<std::int64_t>(malloc_usable_size(memory));
  std::free(memory);
}
void operator delete(void* memory, std::size_t /*size*/) noexcept { operator delete(memory); }

namespace rankwise::test {
namespace {

constexpr std::int64_t mebibyte = 1 << 20;

Ids peaks(int world, const auto& program) {
  return simulate(world, [&](const Group& group) {
    heap = {};
    program(group);
    return heap.peak;
  });
}

// Each row is a mebibyte of one repeated byte, which takes no memory until it is collected.
void collect_mebibytes(Evaluation& evaluation, const Ids& ids) {
  const std::uint8_t byte = 7;
  evaluation.batch(ids).collect("x",
                                View(&byte, DType::uint8, {std::ssize(ids), mebibyte}, {0, 0}));
}

std::int64_t peak_of_a_mean(std::int64_t size, bool by_plan) {
  const Plan plan = Plan::distributed_sampler(size, {.batch_size = 64, .world_size = 3});
  return std::ranges::max(peaks(3, [&](const Group& group) {
    Evaluation evaluation(group,
                          {.size = size, .plan = by_plan ? std::optional(plan) : std::nullopt});
    for (std::int64_t step = 0; step < plan.steps(group.rank()); ++step) {
      const Ids ids = plan.batch(group.rank(), step);
      evaluation.batch(ids).mean("x", std::vector<float>(ids.size(), 0.1F));
    }
    BOOST_TEST(evaluation.finish().ids.size() == size);
  }));
}

// No two values are equal, since ties would save memory. The frames of the exchange count too.
double bytes_a_value(const auto& record) {
  constexpr std::size_t size = 500'000;
  std::vector<float> values(size);
  std::vector<std::uint8_t> labels(size);
  for (std::size_t i = 0; i < size; ++i) {
    const auto place = static_cast<std::uint32_t>(i * 309'017 % size);
    values[i] = std::bit_cast<float>(0x3B00'0000U + (141 * place));
    labels[i] = i % 3 == 0 ? 1 : 0;
  }
  Metrics metrics(Group::solo());
  heap = {};
  record(metrics, values, labels);
  metrics.sync();
  return static_cast<double>(heap.peak) / size;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(memory)

BOOST_AUTO_TEST_CASE(only_the_root_holds_the_rows_of_others) {
  const Ids peak = peaks(8, [](const Group& group) {
    Evaluation evaluation(group, {.size = 64, .root = 0});
    collect_mebibytes(evaluation, ids_from(8L * group.rank(), 8L * (group.rank() + 1)));
    evaluation.finish();
  });
  BOOST_TEST(peak[0] > 64 * mebibyte);
  for (const std::int64_t other : std::span(peak).subspan(1)) BOOST_TEST(other < 32 * mebibyte);
}

BOOST_AUTO_TEST_CASE(rows_are_held_twice_at_most_as_records_and_as_the_result) {
  for (const int world : {1, 2}) {
    const Ids peak = peaks(world, [](const Group& group) {
      Evaluation evaluation(group, {.size = 100});
      for (std::int64_t id = 10L * group.rank(); id < 100; id += 10L * group.size())
        collect_mebibytes(evaluation, ids_from(id, id + 10));
      BOOST_TEST(evaluation.finish().rows["x"].size() == 100);
    });
    BOOST_TEST(std::ranges::max(peak) < 220 * mebibyte,
               world << " ranks: " << std::ranges::max(peak) / mebibyte);
  }
}

BOOST_AUTO_TEST_CASE(a_stream_holds_one_flush_at_a_time) {
  std::int64_t rows = 0;
  const Ids peak = peaks(4, [&](const Group& group) {
    Evaluation evaluation(
        group, {.root = 0, .sink = [&](const Chunk& chunk) { rows += chunk.ids.size(); }});
    for (std::int64_t id = group.rank(); id < 128; id += 4) {
      collect_mebibytes(evaluation, {id});
      evaluation.flush();
    }
    evaluation.finish();
  });
  BOOST_TEST(rows == 128);
  BOOST_TEST(std::ranges::max(peak) < 12 * mebibyte);
}

BOOST_AUTO_TEST_CASE(metrics_by_a_plan_take_constant_memory) {
  BOOST_TEST(peak_of_a_mean(500'000, true) < peak_of_a_mean(1000, true) + 1024);
}

BOOST_AUTO_TEST_CASE(metrics_by_ids_take_under_64_bytes_a_sample) {
  BOOST_TEST(peak_of_a_mean(200'000, false) < 64 * 200'000);
}

BOOST_AUTO_TEST_CASE(several_quantiles_take_the_memory_of_one) {
  const auto peak_of = [](const Doubles& qs) {
    return bytes_a_value([&](Metrics& metrics, const auto& values, const auto& /*labels*/) {
      for (const double q : qs) metrics.quantile(std::to_string(q), values, q);
    });
  };
  const double one = peak_of({0.5});
  BOOST_TEST(one < 24);
  BOOST_TEST(peak_of({0.5, 0.9, 0.99}) < one + 2);
}

BOOST_AUTO_TEST_CASE(an_auroc_takes_under_40_bytes_a_score) {
  BOOST_TEST(bytes_a_value([](Metrics& metrics, const auto& scores, const auto& labels) {
               metrics.auroc("x", scores, labels);
             }) < 40);
}

BOOST_AUTO_TEST_CASE(ties_take_no_memory) {
  const auto peak_of = [](std::int64_t size) {
    const float value = 0.1F;
    return peaks(1, [&](const Group& group) {
      Metrics(group).median("x", View(&value, DType::float32, {size}, {0}));
    })[0];
  };
  BOOST_TEST(peak_of(1'000'000) < peak_of(100'000) + 1024);
}

BOOST_AUTO_TEST_CASE(steady_recording_allocates_nothing) {
  Metrics metrics(Group::solo());
  const std::vector<float> values{0.5F, 3e-5F, 1e4F, -2};
  const auto record = [&] {
    metrics.mean("a name too long to be held in place", values, {.mask = values});
    metrics.total("tokens", 4096);
    metrics.max("largest", values);
    metrics.std("spread", values);
  };
  record();
  metrics.sync();
  const std::int64_t before = heap.allocations;
  record();
  BOOST_TEST(heap.allocations == before);
}

BOOST_AUTO_TEST_CASE(a_steady_sync_allocates_no_more_for_more_metrics) {
  const auto allocations_for = [](int count) {
    Metrics metrics(Group::solo());
    std::int64_t before = 0;
    for (int step = 0; step < 3; ++step) {
      for (int metric = 0; metric < count; ++metric) metrics.mean(std::to_string(metric), 0.1);
      before = heap.allocations;
      metrics.sync();
    }
    return heap.allocations - before;
  };
  BOOST_TEST(allocations_for(500) == allocations_for(5));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
