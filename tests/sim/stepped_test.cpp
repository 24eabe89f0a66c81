#include <stdexcept>

#include "support/checks.hpp"

namespace rankwise::test {
namespace {

using sim::Fault;

Task<int> vote_twice(Group group) {
  co_await group.async_any(true);
  co_await group.async_all(true);
  co_return group.rank();
}

}  // namespace

BOOST_AUTO_TEST_SUITE(sim_stepped)

BOOST_AUTO_TEST_CASE(runs_thousands_of_ranks_on_one_thread) {
  constexpr int ranks = RANKWISE_SAMPLED ? 1024 : 4096;
  auto run = sim::run(ranks, [](const Group& group) -> Task<double> {
    Metrics metrics(group);
    metrics.mean("rank", group.rank());
    const Report report = co_await metrics.async_sync();
    co_return report["rank"];
  });
  BOOST_TEST(run.trace.exchanges.size() == 1U);
  BOOST_TEST((std::move(run).results() == Doubles(ranks, (ranks - 1) / 2.0)));
}

BOOST_AUTO_TEST_CASE(ranks_take_turns_in_order_and_the_trace_has_each_exchange) {
  Ranks turns;
  const auto run = sim::run(2, [&](const Group& group) -> Task<> {
    turns.push_back(group.rank());
    co_await vote_twice(group);
    turns.push_back(group.rank());
  });
  CHECK_SAME(turns, Ranks{0, 1, 0, 1});
  BOOST_TEST_REQUIRE(run.trace.exchanges.size() == 2U);
  BOOST_TEST(run.trace.exchanges[1].calls.at(0).state == "all");
  CHECK_SAME(run.trace.exchanges[1].calls.at(0).ranks, Ranks{0, 1});
  BOOST_TEST(!run.trace.deadlock);
}

BOOST_AUTO_TEST_CASE(a_deadlock_says_who_waits_for_whom_and_in_what) {
  const auto run = sim::run(4, [](const Group& group) -> Task<> {
    Metrics metrics(group);
    const SyncOptions options{.label = "eval"};
    if (group.rank() == 3) co_await group.async_any(true);
    if (group.rank() % 2 == 0) co_await metrics.async_sync(options);
  });
  BOOST_TEST(
      to_string(run.trace.deadlock.value_or(sim::Deadlock())) ==
      R"(deadlock: rank 1 (ended) will never join sync "eval" on ranks 0, 2; any on rank 3)");
  for (const std::size_t rank : {0U, 2U, 3U}) {
    const auto error = check_throws<TransportError>([&] { run.outcomes[rank].value(); },
                                                    ErrorCode::rank_absent, {"deadlock"});
    CHECK_SAME(error.ranks(), Ranks{1});
  }
}

BOOST_AUTO_TEST_CASE(the_root_cause_is_thrown_on_rather_than_its_effects) {
  const auto program = [](const Group& group) -> Task<int> {
    if (group.rank() == 2) throw std::domain_error("the cause");
    return vote_twice(group);
  };
  BOOST_CHECK_THROW(sim::run(3, program).results(), std::domain_error);
}

BOOST_AUTO_TEST_CASE(a_rank_can_die_or_stall) {
  for (const Fault::Kind kind : {Fault::Kind::die, Fault::Kind::stall}) {
    const auto run =
        sim::run(3, vote_twice, {.faults = {{.kind = kind, .rank = 1, .exchange = 1}}});
    const std::string_view fate = kind == Fault::Kind::die ? "died" : "stalled";
    BOOST_TEST(run.trace.exchanges.size() == 1U);
    check_throws<TransportError>([&] { run.outcomes[0].value(); }, ErrorCode::rank_absent,
                                 {"all", "rank 1", fate});
    check_throws<TransportError>([&] { run.outcomes[1].value(); }, ErrorCode::transport_failed,
                                 {fate});
  }
}

BOOST_AUTO_TEST_CASE(a_rank_that_dies_inside_an_exchange_may_reach_only_some) {
  const auto run =
      sim::run(3, vote_twice,
               {.faults = {{.kind = Fault::Kind::die, .rank = 1, .exchange = 1, .reaches = {2}}}});
  check_throws<TransportError>([&] { run.outcomes[0].value(); }, ErrorCode::rank_absent);
  BOOST_TEST(run.outcomes[2].value() == 2);
}

BOOST_AUTO_TEST_CASE(a_program_may_use_a_solo_group_but_may_not_block_on_its_own) {
  const auto alone = [](const Group& /*group*/) { return vote_twice(Group::solo()); };
  CHECK_SAME(sim::run(2, alone).results(), Ranks{0, 0});
  const auto blocking = [](const Group& group) -> Task<bool> { co_return group.any(true); };
  check_throws<TransportError>([&] { sim::run(2, blocking).results(); },
                               ErrorCode::transport_failed, {"async_"});
}

BOOST_AUTO_TEST_CASE(an_impossible_world_is_refused) {
  check_throws([] { sim::run(0, vote_twice); }, ErrorCode::invalid_argument, {"0 ranks"});
  check_throws([] { sim::run(2, vote_twice, {.faults = {{.kind = Fault::Kind::die, .rank = 2}}}); },
               ErrorCode::invalid_argument, {"rank 2"});
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
