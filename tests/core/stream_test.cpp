#include <stdexcept>

#include "core/sweeps.hpp"

namespace rankwise::test {
namespace {

// Each row collects its own id.
struct Sink {
  Ids ids;

  void operator()(const Chunk& chunk) {
    CHECK_SAME(stack(chunk.rows["id"]).to_vector<std::int64_t>(), chunk.ids.to_vector());
    ids.insert(ids.end(), chunk.ids.begin(), chunk.ids.end());
  }
};

void record(Evaluation& evaluation, const Ids& ids) {
  Batch rows = evaluation.batch(ids);
  rows.collect("id", ids);
  rows.sum("sum", ids);
}

Ids stream(const Plan& plan, bool by_plan, std::size_t batches_a_flush) {
  Sink sink;
  simulate(plan.world_size(), [&](const Group& group) {
    Evaluation evaluation(group, {.size = plan.size(),
                                  .plan = by_plan ? std::optional(plan) : std::nullopt,
                                  .root = group.size() - 1,
                                  .sink = std::ref(sink)});
    std::size_t taken = 0;
    for (const Ids& ids : plan.batches(group.rank())) {
      record(evaluation, ids);
      if (++taken % batches_a_flush == 0) evaluation.flush();
    }
    const EvaluationResult result = evaluation.finish();
    BOOST_TEST(result.metrics["sum"].integer() == plan.size() * (plan.size() - 1) / 2);
    BOOST_TEST(result.rows.empty());
  });
  return sink.ids;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(streams)

BOOST_AUTO_TEST_CASE(rows_arrive_once_and_in_order_under_torchs_and_accelerates_samplers) {
  for (const std::int64_t size : {1, 2, 12, 29}) {
    for (int shape = 0; shape < 12; ++shape) {
      const std::int64_t batch = 1 + (shape % 3);
      const int world = 1 + (shape / 3);
      for (const Plan& plan :
           {Plan::distributed_sampler(size, {batch, world}),
            Plan::batch_shard(size, {batch, world}),
            Plan::batch_shard(size,
                              {.batch_size = batch, .world_size = world, .even_batches = false})}) {
        BOOST_TEST_CONTEXT(to_string(plan)) {
          CHECK_SAME(stream(plan, false, 1), ids_from(0, size));
          CHECK_SAME(stream(plan, false, 3), ids_from(0, size));
          CHECK_SAME(stream(plan, true, 2), ids_from(0, size));
        }
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(shuffled_rows_arrive_once) {
  const Ids order{7, 2, 9, 0, 4, 10, 1, 8, 3, 6, 5};
  for (const bool by_plan : {false, true}) {
    Ids ids = stream(Plan::batch_shard(11, {.batch_size = 2, .world_size = 2, .order = order}),
                     by_plan, 1);
    CHECK_SAME(ids, Ids{0, 2, 7, 9, 1, 4, 8, 10, 3, 5, 6});
  }
}

BOOST_AUTO_TEST_CASE(replicas_under_a_plan_count_once_across_flushes) {
  const Plan plan = Plan::batch_shard(9, {.batch_size = 2, .world_size = 2});
  Sink sink;
  simulate(4, [&](const Group& group) {
    Evaluation evaluation(
        group, {.plan = plan, .shard = group.rank() / 2, .root = 1, .sink = std::ref(sink)});
    for (const Ids& ids : plan.batches(group.rank() / 2)) {
      record(evaluation, ids);
      evaluation.flush();
    }
    BOOST_TEST(evaluation.finish().metrics["sum"].integer() == 36);
  });
  CHECK_SAME(sink.ids, ids_from(0, 9));
}

BOOST_AUTO_TEST_CASE(a_sink_that_throws_fails_every_rank_once_and_loses_nothing) {
  for (const bool guarded : {false, true}) {
    Sink sink;
    bool disk_is_full = true;
    const auto write = [&](const Chunk& chunk) {
      if (std::exchange(disk_is_full, false)) throw std::runtime_error("the disk is full");
      sink(chunk);
    };
    const auto names_the_cause = [](const std::exception& error) {
      return std::string_view(error.what()).find("the disk is full") != std::string_view::npos;
    };
    simulate(2, [&](const Group& group) {
      Evaluation evaluation(group, {.size = 2, .root = 0, .sink = write});
      record(evaluation, {group.rank()});
      const auto finish = [&] { return evaluation.finish(); };
      BOOST_CHECK_EXCEPTION(guarded ? group.guard(finish) : finish(), std::runtime_error,
                            names_the_cause);
      BOOST_TEST(finish().metrics["sum"].integer() == 1);
    });
    CHECK_SAME(sink.ids, Ids{0, 1});
  }
}

BOOST_AUTO_TEST_CASE(a_rank_that_dies_in_any_step_of_a_flush_costs_the_others_nothing) {
  for (const std::int64_t exchange : {0, 1, 2}) {
    const auto program = [](const Group& group) {
      Sink sink;
      Evaluation evaluation(group, {.root = 0, .sink = std::ref(sink)});
      record(evaluation, {group.rank()});
      BOOST_CHECK_THROW(evaluation.flush(), TransportError);
      BOOST_TEST(sink.ids.empty());
      return stack(evaluation.local().rows["id"]).item<std::int64_t>();
    };
    const sim::Fault death{.kind = sim::Fault::Kind::die, .rank = 1, .exchange = exchange};
    CHECK_SAME(sim::run_threads(3, program, {.faults = {death}}).results(), Ids{0, 1, 2});
  }
}

BOOST_AUTO_TEST_CASE(a_snapshot_that_one_rank_loads_fixes_the_fields_of_all) {
  Sink sink;
  const EvaluationOptions options{.size = 3, .root = 0, .sink = std::ref(sink)};
  Evaluation first(Group::solo(), options);
  record(first, {0});
  const std::vector<std::byte> snapshot = first.save();
  const auto resumed = [&](const Group& group) {
    Evaluation evaluation(group, options);
    if (group.rank() == 0) evaluation.load(snapshot);
    return evaluation;
  };

  for (const auto& saved : simulate(2, [&](const Group& group) { return resumed(group).save(); }))
    BOOST_TEST((saved == snapshot));

  const auto on_rank_1 = [&](auto collect) {
    return [&resumed, collect](const Group& group) {
      Evaluation evaluation = resumed(group);
      if (group.rank() == 1) collect(evaluation.batch({1}));
      evaluation.flush();
    };
  };
  check_agreed(2, on_rank_1([](Batch rows) { rows.collect("id", {"one"}); }),
               ErrorCode::type_conflict, {0, 1});
  check_agreed(2, on_rank_1([](Batch rows) {
                 rows.collect("id", Ids{1});
                 rows.collect("new", Ids{1});
               }),
               ErrorCode::incomplete_field, {0}, {"in the snapshot"});
}

BOOST_AUTO_TEST_CASE(rows_stay_with_their_ranks_until_the_root_has_them) {
  // The ids, the values and an envelope come before the rows, and a receipt after them.
  constexpr std::int64_t rows_exchange = 3;
  const auto program = [](const Group& group) {
    Evaluation evaluation(group, {.root = 1, .sink = [](const Chunk& /*chunk*/) {}});
    evaluation.batch({group.rank()}).collect("text", {std::string(1000, 'x')});
    try {
      evaluation.flush();
    } catch (const TransportError& error) {
      BOOST_TEST(error.code() ==
                 (group.rank() == 1 ? ErrorCode::corrupt_message : ErrorCode::rank_absent));
    }
    return evaluation.local().ids.size();
  };
  const auto damage_seen_by = [](const Ranks& ranks) {
    const auto flip = [](std::vector<std::byte>& frame) { frame.at(500) ^= std::byte{1}; };
    return sim::Options{.faults = {{sim::Fault::Kind::damage, 0, rows_exchange, ranks, flip}}};
  };
  CHECK_SAME(sim::run_threads(3, program, damage_seen_by({1})).results(), Ids{1, 1, 1});

  // The other ranks never get those bytes.
  auto run = sim::run_threads(3, program, damage_seen_by({0, 2}));
  BOOST_TEST_REQUIRE(run.trace.exchanges.size() == 5U);
  BOOST_TEST(run.trace.exchanges[rows_exchange].calls.at(0).state ==
             "flush at step 0 (rows to rank 1)");
  CHECK_SAME(std::move(run).results(), Ids{0, 0, 0});
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
