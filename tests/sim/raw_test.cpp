#include "rankwise/sim/raw.hpp"

#include "support/checks.hpp"

namespace rankwise::test {
namespace {

using detail::RawFailure;
using detail::RawGroup;

template <class T>
void check_fails(const sim::Outcome<T>& outcome, RawFailure::Kind kind, std::string_view message) {
  BOOST_CHECK_EXCEPTION(outcome.value(), RawFailure, [&](const RawFailure& failure) {
    BOOST_TEST(failure.what() == message);
    return failure.kind() == kind;
  });
}

// Rank r gives lengths[r] copies of r.
auto gather_copies(const Ranks& lengths, const sim::Options& options = {}) {
  const auto program = [&](const Group& group) -> Task<Ranks> {
    RawGroup raw(group);
    const int length = lengths[static_cast<std::size_t>(group.rank())];
    const Ranks mine(static_cast<std::size_t>(length), group.rank());
    co_return co_await raw.all_gather<int>(mine);
  };
  return sim::run(static_cast<int>(lengths.size()), program, options);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(sim_raw)

BOOST_AUTO_TEST_CASE(a_gather_joins_the_ranks_in_order) {
  const auto run = gather_copies({2, 2, 2});
  for (const auto& outcome : run.outcomes) CHECK_SAME(outcome.value(), Ranks{0, 0, 1, 1, 2, 2});
  BOOST_TEST(run.trace.exchanges.at(0).bytes_per_rank == 2 * sizeof(int));
}

BOOST_AUTO_TEST_CASE(a_reduction_adds_in_rank_order_and_mixes_with_checked_calls) {
  const auto program = [](const Group& group) -> Task<Doubles> {
    RawGroup raw(group);
    Doubles values{group.rank() == 0 ? 1e16 : 1, 1.0 * group.rank()};
    co_await group.async_any(true);
    co_await raw.all_reduce<double>(values);
    co_return values;
  };
  for (const Doubles& sums : sim::run(3, program).results()) CHECK_SAME(sums, Doubles{1e16, 3});
}

BOOST_AUTO_TEST_CASE(unequal_sizes_are_undefined_on_every_rank) {
  for (const auto& outcome : gather_copies({1, 2, 1}).outcomes) {
    check_fails(outcome, RawFailure::Kind::undefined,
                "all_gather was given 4 bytes on ranks 0, 2; 8 bytes on rank 1");
  }
}

BOOST_AUTO_TEST_CASE(an_empty_rank_walks_past_and_leaves_the_other_waiting) {
  const auto run = gather_copies({2, 0});
  check_fails(run.outcomes[0], RawFailure::Kind::hang,
              "deadlock: rank 1 (ended) will never join all_gather on rank 0");
  BOOST_TEST(run.outcomes[1].value().empty());
}

BOOST_AUTO_TEST_CASE(a_death_breaks_the_connection_and_a_stall_hangs) {
  using Kind = sim::Fault::Kind;
  check_fails(gather_copies({1, 1}, {.faults = {{.kind = Kind::die, .rank = 1}}}).outcomes[0],
              RawFailure::Kind::peer_lost, "Connection closed by peer");
  check_fails(gather_copies({1, 1}, {.faults = {{.kind = Kind::stall, .rank = 1}}}).outcomes[0],
              RawFailure::Kind::hang,
              "deadlock: rank 1 (stalled) will never join all_gather on rank 0");
}

BOOST_AUTO_TEST_CASE(a_lost_rank_gives_no_size_and_need_not_have_called) {
  using Kind = sim::Fault::Kind;
  for (const int length : {0, 1}) {
    const auto first_rank = [length](Kind kind) {
      return gather_copies({2, length}, {.faults = {{.kind = kind, .rank = 1}}}).outcomes[0];
    };
    check_fails(first_rank(Kind::die), RawFailure::Kind::peer_lost, "Connection closed by peer");
    check_fails(first_rank(Kind::stall), RawFailure::Kind::hang,
                "deadlock: rank 1 (stalled) will never join all_gather on rank 0");
  }
}

BOOST_AUTO_TEST_CASE(calls_of_different_kinds_never_pair_up) {
  const auto run = sim::run(3, [](const Group& group) -> Task<> {
    RawGroup raw(group);
    Doubles values{1};
    if (group.rank() == 0) co_await raw.all_gather<double>(values);
    if (group.rank() == 1) co_await raw.all_reduce<double>(values);
    if (group.rank() == 2) co_await group.async_any(true);
  });
  check_fails(
      run.outcomes[0], RawFailure::Kind::hang,
      "deadlock: the calls differ: all_gather on rank 0; all_reduce on rank 1; any on rank 2");
  check_throws<TransportError>([&] { run.outcomes[2].value(); }, ErrorCode::rank_absent);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
