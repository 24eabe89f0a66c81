#include <stdexcept>
#include <string>

#include "support/checks.hpp"

namespace rankwise::test {
namespace {

std::size_t bytes_sent_by_all(const sim::Trace& trace, std::size_t world_size) {
  std::size_t bytes = 0;
  for (const sim::Exchange& exchange : trace.exchanges) bytes += exchange.bytes_per_rank;
  return bytes * world_size;
}

// For each call, whether it is one exchange of the smallest size (.), one of a larger size (o), or
// several (2). The script has an S for a sync of 20,000 keys, and a dot for a vote.
std::string exchanges_of(std::string_view script) {
  const Ids keys = ids_from(0, 20'000);
  auto run = sim::run_threads(1, [&](const Group& group) {
    Metrics metrics(group);
    for (std::int64_t step = 0; step < std::ssize(script); ++step) {
      if (script[static_cast<std::size_t>(step)] == 'S') {
        metrics.count("x", keys, {.by = keys});
        metrics.sync({.step = step});
      } else {
        group.any(true, {.step = step});
      }
    }
  });
  std::string calls;
  std::string previous;
  for (const sim::Exchange& exchange : run.trace.exchanges) {
    const std::string& call = exchange.calls.front().state;
    if (std::exchange(previous, call) == call) {
      calls.back() = '2';
    } else {
      calls += exchange.bytes_per_rank == 512 ? '.' : 'o';
    }
  }
  std::move(run).results();
  return calls;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(group)

BOOST_AUTO_TEST_CASE(gather_keeps_rank_order_and_each_shape) {
  simulate(3, [](const Group& group) {
    const std::vector<Rows> mine{{{1}, {2, 3}}, {}, {{4, 5, 6}}};
    const Gathered all = group.gather(mine[static_cast<std::size_t>(group.rank())]);
    BOOST_TEST((all.rows == Rows{{1}, {2, 3}, {4, 5, 6}}));
    CHECK_SAME(all.counts, Ids{2, 0, 1});
    BOOST_TEST((group.gather(group.rank()).rows == Rows{0, 1, 2}));
    BOOST_TEST((group.gather("r" + std::to_string(group.rank())).rows == Rows{"r0", "r1", "r2"}));
  });
}

BOOST_AUTO_TEST_CASE(payloads_of_every_size_around_the_envelope_arrive_whole) {
  simulate(2, [](const Group& group) {
    for (std::size_t size = 300; size < 340; ++size) {
      const std::string long_text(size, 'x');
      BOOST_TEST((group.gather(group.rank() == 0 ? "y" : long_text).rows ==
                  Rows(std::vector<std::string>{"y", long_text})));
    }
  });
}

BOOST_AUTO_TEST_CASE(a_large_payload_follows_in_bounded_slices) {
  const Rows large = std::vector<Ids>{ids_from(0, 2'500'000)};
  auto run = sim::run_threads(2, [&](const Group& group) {
    return group.broadcast(group.rank() == 1 ? large : Rows("ignored"), {.root = 1}) == large &&
           group.all(true);
  });
  // The envelope, 20 MB in slices of 8 MiB, and an envelope that has not grown.
  BOOST_TEST_REQUIRE(run.trace.exchanges.size() == 5U);
  for (const sim::Exchange& exchange : run.trace.exchanges)
    BOOST_TEST(exchange.bytes_per_rank < (8U << 20) + 512);
  BOOST_TEST(run.trace.exchanges.back().bytes_per_rank == 512U);
  CHECK_SAME(std::move(run).results(), std::vector{true, true});
}

BOOST_AUTO_TEST_CASE(what_one_rank_holds_is_sent_once) {
  for (const std::size_t size : {100'000U, 5'000'000U}) {
    const Rows large = std::string(size, 'x');
    for (const bool gathers : {false, true}) {
      auto run = sim::run_threads(4, [&](const Group& group) {
        const Rows mine = group.rank() == 2 ? large : Rows();
        return (gathers ? group.gather(mine).rows : group.broadcast(mine, {.root = 2})) == large;
      });
      BOOST_TEST(bytes_sent_by_all(run.trace, 4) > size);
      BOOST_TEST(bytes_sent_by_all(run.trace, 4) < size + 4096);
      CHECK_SAME(std::move(run).results(), std::vector(4, true));
    }
  }
}

BOOST_AUTO_TEST_CASE(rows_of_several_slices_keep_their_order_and_their_form) {
  using Texts = std::vector<std::string>;
  Texts texts{"first", std::string(4'500'000, 'a'), "", std::string(4'200'000, 'b'), "last"};
  for (std::size_t i = 0; i < texts[3].size(); i += 1009) texts[1][i] = texts[3][i] = 'c';
  const std::vector<std::ptrdiff_t> starts{0, 3, 3, 4, 5};
  for (const int columns : {0, 1, 2}) {
    const auto of_ranks = [&](std::size_t first, std::size_t end) {
      Rows rows = Texts(texts.begin() + starts[first], texts.begin() + starts[end]);
      if (columns == 0 || rows.empty()) return rows;
      if (columns == 1) return Rows::records({{"a", rows}});
      return Rows::records({{"a", rows}, {"b", ids_from(starts[first], starts[end])}});
    };
    const Rows expected = of_ranks(0, 4);
    simulate(4, [&](const Group& group) {
      const auto rank = static_cast<std::size_t>(group.rank());
      const Gathered all = group.gather(of_ranks(rank, rank + 1));
      BOOST_TEST((all.rows == expected));
      CHECK_SAME(all.counts, Ids{3, 0, 1, 1});
    });
  }
}

BOOST_AUTO_TEST_CASE(ranks_agree_on_the_errors_of_rows_of_several_slices) {
  const Rows large = std::string(6'000'000, 'x');
  check_agreed(3, [&](const Group& group) { group.gather(group.rank() == 0 ? Rows(1) : large); },
               ErrorCode::type_conflict, {0, 1, 2});
  check_agreed(3, [&](const Group& group) { group.broadcast(large, {.root = group.rank() / 2}); },
               ErrorCode::call_mismatch, {0, 1, 2}, {"root=1 on rank 2"});
}

BOOST_AUTO_TEST_CASE(a_broadcast_and_its_source_change_apart) {
  Rows source{1, 2};
  const Rows copy = Group::solo().broadcast(source);
  source.push_back(3);
  BOOST_TEST((copy == Rows{1, 2}));
}

BOOST_AUTO_TEST_CASE(an_envelope_shrinks_and_grows_again_for_a_call_that_is_due) {
  BOOST_TEST(exchanges_of("S..........") == "2oooooooo..");
  BOOST_TEST(exchanges_of("S..S.S") == "2ooooo");
  BOOST_TEST(exchanges_of("S..........S..........S") == "2oooooooo..2oooooooo..o");
  BOOST_TEST(exchanges_of("S.........S...........") == "2oooooooo.2oooooooo.o.");
}

BOOST_AUTO_TEST_CASE(a_training_step_of_several_calls_is_one_exchange_for_each) {
  constexpr std::int64_t steps = 6;
  auto run = sim::run_threads(2, [](const Group& group) {
    Metrics metrics(group);
    for (std::int64_t step = 0; step < steps; ++step) {
      const Ids keys = ids_from(32 * step, 32 * (step + 1));
      moments_by_key(group, keys, keys);
      count_tokens(group, true);
      for (int i = 0; i < 400; ++i) metrics.mean("metric " + std::to_string(i), 0.1);
      metrics.sync();
    }
  });
  // Only the first moments and the first sync take two.
  BOOST_TEST(std::ssize(run.trace.exchanges) == (3 * steps) + 2);
  std::move(run).results();
}

BOOST_AUTO_TEST_CASE(any_and_all) {
  simulate(3, [](const Group& group) {
    BOOST_TEST(group.any(group.rank() == 2));
    BOOST_TEST(!group.any(false));
    BOOST_TEST(group.all(true));
    BOOST_TEST(!group.all(group.rank() != 1));
  });
}

BOOST_AUTO_TEST_CASE(different_calls_are_the_same_error_everywhere) {
  check_agreed(
      3, [](const Group& group) { return group.rank() == 1 ? group.all(true) : group.any(true); },
      ErrorCode::call_mismatch, {0, 1, 2}, {"any on ranks 0, 2; all on rank 1"});
  check_agreed(2, [](const Group& group) { group.broadcast(1, {.root = group.rank()}); },
               ErrorCode::call_mismatch, {0, 1}, {"root=0 on rank 0; root=1 on rank 1"});
  check_agreed(2, [](const Group& group) { Metrics(group).sync({.reset = group.rank() == 0}); },
               ErrorCode::call_mismatch, {0, 1}, {"reset=false on rank 1"});
}

BOOST_AUTO_TEST_CASE(a_long_cause_reaches_ranks_that_had_much_to_send) {
  const std::string cause(1500, 'x');
  const auto run = sim::run_threads(2, [&](const Group& group) {
    if (group.rank() == 1) {
      group.fail(std::runtime_error(cause));
      return;
    }
    check_throws<AgreedError>([&] { group.gather(ids_from(0, 100'000)); }, ErrorCode::rank_failed,
                              {cause});
  });
  for (const auto& outcome : run.outcomes) BOOST_TEST(!outcome.error());
  for (const sim::Exchange& exchange : run.trace.exchanges)
    BOOST_TEST(exchange.bytes_per_rank < 2000U);
}

BOOST_AUTO_TEST_CASE(guard_reports_an_error_once_and_throws_the_original) {
  simulate(3, [](const Group& group) {
    const auto step = [&] {
      return group.guard([&] {
        if (group.rank() != 0) throw std::out_of_range("no batch " + std::to_string(group.rank()));
        return group.any(true);
      });
    };
    if (group.rank() == 0) {
      const auto error = check_throws<AgreedError>(
          step, ErrorCode::rank_failed, {R"("no batch 1" on rank 1; "no batch 2" on rank 2)"});
      CHECK_SAME(error.ranks(), Ranks{1, 2});
    } else {
      BOOST_CHECK_THROW(step(), std::out_of_range);
    }
    BOOST_TEST(group.guard([&] { return group.all(true); }));
  });
}

BOOST_AUTO_TEST_CASE(an_error_that_was_reported_passes_outer_guards_in_silence) {
  simulate(2, [](const Group& group) {
    const auto body = [&] {
      if (group.rank() == 1) throw std::out_of_range("no batch");
      group.any(true);
    };
    const auto by_hand = [&] {
      try {
        body();
      } catch (const std::out_of_range& error) {
        group.fail(error);
        throw;
      }
    };
    BOOST_CHECK_THROW(group.guard([&] { group.guard(body); }), std::exception);
    BOOST_TEST(group.all(true, {.step = 1}));
    BOOST_CHECK_THROW(group.guard(by_hand), std::exception);
    BOOST_TEST(group.all(true, {.step = 2}));
  });
}

BOOST_AUTO_TEST_CASE(one_exception_that_is_thrown_in_two_guards_is_reported_by_both) {
  simulate(2, [](const Group& group) {
    const std::exception_ptr error = std::make_exception_ptr(std::out_of_range("no batch"));
    for (std::int64_t step = 0; step < 2; ++step) {
      if (group.rank() == 1) {
        BOOST_CHECK_THROW(group.guard([&] { std::rethrow_exception(error); }), std::out_of_range);
      } else {
        check_throws<AgreedError>([&] { group.any(true, {.step = step}); }, ErrorCode::rank_failed,
                                  {"no batch"});
      }
    }
    BOOST_TEST(group.all(true));
  });
}

BOOST_AUTO_TEST_CASE(a_sync_too_large_for_any_envelope_does_not_enlarge_it) {
  const auto run = sim::run_threads(1, [](const Group& group) {
    Metrics metrics(group);
    for (int i = 0; i < 1100; ++i) metrics.sum(std::string(1000, 'x') + std::to_string(i), 1);
    metrics.sync();
    group.any(true);
  });
  BOOST_TEST_REQUIRE(run.trace.exchanges.size() == 3U);
  BOOST_TEST(run.trace.exchanges.back().bytes_per_rank == 512U);
}

BOOST_AUTO_TEST_CASE(guard_reports_an_error_that_only_another_group_agreed_on) {
  simulate(2, [](const Group& group) {
    const auto step = [&] {
      group.guard([&] {
        Metrics private_metrics(Group::solo());
        private_metrics.mean("x", 1, {.weight = -group.rank()});
        private_metrics.sync();
        group.any(true);
      });
    };
    check_throws<AgreedError>(
        step, group.rank() == 0 ? ErrorCode::rank_failed : ErrorCode::invalid_weight);
  });
}

BOOST_AUTO_TEST_CASE(a_transport_failure_closes_the_group_and_keeps_the_records) {
  simulate(2, [](const Group& group) {
    if (group.rank() == 1) return;
    Metrics metrics(group);
    metrics.mean("loss", {1, 2});
    Evaluation evaluation(group, {.size = 4});
    evaluation.batch({2, 0}).collect("text", {"two", "zero"});

    check_throws<TransportError>([&] { metrics.sync(); }, ErrorCode::rank_absent,
                                 {"sync", "rank 1"});
    BOOST_TEST(group.closed());
    check_throws<TransportError>([&] { evaluation.finish(); }, ErrorCode::group_closed,
                                 {"rank 1", "local()"});
    BOOST_TEST(metrics.local()["loss"] == 1.5);
    BOOST_TEST((evaluation.local().rows["text"] == Rows{"zero", "two"}));
    CHECK_SAME(evaluation.local().coverage.missing.to_vector(), Ids{1, 3});
  });
}

BOOST_AUTO_TEST_CASE(a_steady_log_step_is_one_exchange_however_many_metrics) {
  for (const int names : {1, 100, 5000}) {
    auto run = sim::run_threads(3, [&](const Group& group) {
      Metrics metrics(group);
      for (int step = 0; step < 6; ++step) {
        // The sums start with no digits at all, and then gain many.
        for (int i = 0; i < names; ++i) {
          metrics.mean("train/metric " + std::to_string(i), {step * 0.1 * i, step * 1e-3},
                       {.weight = 1 + (step * 0.3)});
        }
        metrics.sync({.step = step});
        group.any(false);
      }
    });
    BOOST_TEST(run.trace.exchanges.size() == (names == 1 ? 12U : 13U));
    BOOST_TEST(run.trace.exchanges[names == 1 ? 2 : 3].calls.front().state == "sync at step 1");
    std::move(run).results();
  }
}

BOOST_AUTO_TEST_CASE(bad_arguments_raise_before_anything_is_sent) {
  const Group group = Group::solo();
  check_throws([&] { group.broadcast(1, {.root = 1}); }, ErrorCode::invalid_argument, {"root"});
  check_throws([] { return Group(nullptr); }, ErrorCode::invalid_argument, {"solo"});
  BOOST_TEST(group.all(true));
}

BOOST_AUTO_TEST_CASE(a_call_under_way_closes_the_group_only_if_it_is_abandoned) {
  const Group group = Group::solo();
  {
    detail::Driver<bool> call(group.async_any(true));
    BOOST_TEST_REQUIRE(call.advance() != nullptr);
    BOOST_TEST(!group.closed());
    check_throws([&] { group.any(true); }, ErrorCode::invalid_argument, {"under way"});
    BOOST_TEST(!group.closed());
  }
  BOOST_TEST(group.closed());
  check_throws<TransportError>([&] { group.any(true); }, ErrorCode::group_closed, {"interrupted"});
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
