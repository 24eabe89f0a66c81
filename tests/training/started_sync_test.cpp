// start_sync where nothing runs in the background. worker_test.cpp has it on a worker.
#include <stdexcept>

#include "support/checks.hpp"
#include "support/device.hpp"

namespace rankwise::test {

BOOST_AUTO_TEST_SUITE(started_syncs)

BOOST_AUTO_TEST_CASE(it_returns_at_once_and_later_records_go_to_the_next_window) {
  int started = 0;
  simulate(3, [&](const Group& group) {
    Device device;
    Metrics metrics(group);
    metrics.sum("x", device.send(Ids{1 << group.rank()}));
    const PendingReport pending = metrics.start_sync();
    BOOST_TEST(started++ == group.rank());
    BOOST_TEST(device.waits == 0);
    BOOST_TEST(!pending.done());

    metrics.sum("x", 100);
    BOOST_TEST(pending.result()["x"] == 7.0);
    BOOST_TEST(pending.done());
    BOOST_TEST(metrics.sync()["x"] == 300.0);
    BOOST_TEST(pending.result()["x"] == 7.0);
    BOOST_TEST(device.copies_held == 0);
  });
}

BOOST_AUTO_TEST_CASE(it_sends_what_a_sync_sends_and_pairs_with_one) {
  const auto program = [](int ranks_that_start) {
    return simulate(3, [=](const Group& group) {
      Metrics metrics(group);
      std::vector<std::uint64_t> seen;
      for (int step = 0; step < 4; ++step) {
        metrics.mean("mean", 0.1 * (step + group.rank()));
        metrics.total("total", 0.3);
        const SyncOptions options{.label = "log", .step = step, .reset = step != 1};
        const Report report = group.rank() < ranks_that_start ? metrics.start_sync(options).result()
                                                              : metrics.sync(options);
        for (const auto& [name, value] : report) seen.push_back(bits(value));
      }
      return std::pair(seen, metrics.snapshot());
    });
  };
  BOOST_TEST((program(1) == program(0)));
  BOOST_TEST((program(3) == program(0)));
}

BOOST_AUTO_TEST_CASE(calls_keep_their_order_whatever_order_they_are_read_in) {
  simulate(2, [](const Group& group) {
    Metrics first(group);
    Metrics second(group);
    std::vector<PendingReport> pending;
    for (int step = 0; step < 4; ++step) {
      Metrics& metrics = step % 2 == 0 ? first : second;
      metrics.total("total", 1 << step);
      pending.push_back(metrics.start_sync({.step = step}));
    }
    if (group.rank() == 0) BOOST_TEST(pending[2].result()["total"] == 10.0);
    BOOST_TEST(group.all(true));
    Doubles totals;
    for (const PendingReport& each : pending) {
      BOOST_TEST(each.done());
      totals.push_back(each.result()["total"]);
    }
    CHECK_SAME(totals, Doubles{2, 4, 10, 20});
  });
}

BOOST_AUTO_TEST_CASE(a_failure_gives_the_window_to_the_sync_behind_it) {
  simulate(2, [](const Group& group) {
    Metrics metrics(group);
    metrics.sum("x", 1);
    const PendingReport failing = metrics.start_sync({.step = group.rank()});
    metrics.sum("x", 10);
    const PendingReport next = metrics.start_sync();
    metrics.sum("x", 100);
    BOOST_TEST(next.result()["x"] == 22.0);
    for (int time = 0; time < 2; ++time)
      check_throws<AgreedError>([&] { failing.result(); }, ErrorCode::call_mismatch);
    BOOST_TEST(metrics.sync()["x"] == 200.0);
  });
}

BOOST_AUTO_TEST_CASE(a_bad_value_can_be_discarded_from_the_window_that_came_back) {
  simulate(2, [](const Group& group) {
    Metrics metrics(group);
    metrics.sum("good", 1);
    metrics.mean("bad", 1, {.weight = -group.rank()});
    const PendingReport pending = metrics.start_sync();
    metrics.sum("good", 10);
    check_throws<AgreedError>([&] { pending.result(); }, ErrorCode::invalid_weight);
    metrics.discard("bad");
    BOOST_TEST(metrics.sync()["good"] == 22.0);
  });
}

BOOST_AUTO_TEST_CASE(a_name_keeps_its_verb_while_its_window_may_come_back) {
  Metrics metrics(Group::solo());
  metrics.sum("first", 1);
  const PendingReport first = metrics.start_sync();
  metrics.sum("second", 1);
  const PendingReport second = metrics.start_sync();
  check_throws([&] { metrics.max("first", 5); }, ErrorCode::kind_conflict);
  first.result();
  metrics.max("first", 5);
  check_throws([&] { metrics.max("second", 6); }, ErrorCode::kind_conflict);
  second.result();
  metrics.max("second", 6);
  BOOST_TEST(metrics.sync().size() == 2U);
}

BOOST_AUTO_TEST_CASE(a_device_that_never_delivers_fails_it_on_all_ranks_and_loses_nothing) {
  simulate(2, [](const Group& group) {
    Device device;
    device.stuck = group.rank() == 1;
    Metrics metrics(group);
    metrics.sum("x", device.send(Ids{1, 2}));
    const PendingReport pending = metrics.start_sync();
    metrics.sum("x", device.send(Ids{10}));
    const auto error =
        check_throws<AgreedError>([&] { pending.result(); }, ErrorCode::rank_failed, {"device"});
    CHECK_SAME(error.ranks(), Ranks{1});
    device.stuck = false;
    BOOST_TEST(metrics.sync()["x"] == 26.0);
  });
}

BOOST_AUTO_TEST_CASE(what_reads_or_drops_records_finishes_it_first) {
  const auto after_a_start = [](const auto& call) {
    Metrics metrics(Group::solo());
    metrics.total("total", 3);
    const PendingReport pending = metrics.start_sync();
    call(metrics);
    BOOST_TEST(pending.done());
    BOOST_TEST(pending.result()["total"] == 3.0);
    return metrics.sync();
  };
  const auto empty = Metrics(Group::solo()).snapshot();
  BOOST_TEST(after_a_start([](Metrics& all) { all.local(); })["total"] == 3.0);
  BOOST_TEST(after_a_start([](Metrics& all) { all.discard(); })["total"] == 3.0);
  BOOST_TEST(after_a_start([](Metrics& all) { all.load(all.snapshot()); })["total"] == 3.0);
  BOOST_TEST(after_a_start([](Metrics& all) { all.load(all.save()); })["total"] == 3.0);
  BOOST_TEST(!after_a_start([&](Metrics& all) { all.load(empty); }).contains("total"));
}

BOOST_AUTO_TEST_CASE(it_goes_on_without_its_handle_its_metrics_and_its_program) {
  simulate(2, [](const Group& group) {
    Metrics metrics(group);
    metrics.sum("x", 1 + group.rank());
    const PendingReport pending = metrics.start_sync();
    if (group.rank() == 1) return;
    metrics = Metrics(group);
    BOOST_TEST(pending.result()["x"] == 3.0);
  });
}

BOOST_AUTO_TEST_CASE(a_guard_reports_behind_it_and_never_reports_its_error) {
  simulate(2, [](const Group& group) {
    Metrics metrics(group);
    metrics.sum("x", 1);
    const PendingReport sound = metrics.start_sync();
    if (group.rank() == 0) {
      BOOST_CHECK_THROW(group.guard([] { throw std::domain_error("why"); }), std::domain_error);
    } else {
      const PendingReport failing = metrics.start_sync();
      BOOST_TEST(group.all(true));
      const auto read = [&] { group.guard([&] { failing.result(); }); };
      check_throws<AgreedError>(read, ErrorCode::rank_failed, {"why"});
    }
    if (group.rank() == 0) BOOST_TEST(group.all(true));
    BOOST_TEST(group.all(true));
    BOOST_TEST(sound.result()["x"] == 2.0);
  });
}

BOOST_AUTO_TEST_CASE(survivors_save_the_windows_of_syncs_that_nobody_read) {
  const auto program = [&](const Group& group) {
    Metrics metrics(group);
    for (const int value : {1, 10, 100}) {
      metrics.total("total", value << group.rank());
      metrics.start_sync();
    }
    check_throws<TransportError>([&] { group.any(true); }, ErrorCode::group_closed);
    check_throws<TransportError>([&] { metrics.start_sync(); }, ErrorCode::group_closed);
    return metrics;
  };
  const sim::Fault death{.kind = sim::Fault::Kind::die, .rank = 2, .exchange = 1};
  std::vector<Metrics> kept = sim::run_threads(3, program, {.faults = {death}}).results();
  simulate(2, [&](const Group& survivors) {
    Metrics resumed(survivors);
    resumed.load(kept[static_cast<std::size_t>(survivors.rank())].save(survivors));
    BOOST_TEST(resumed.sync()["total"] == 7.0 + 30 + 300);
  });
}

BOOST_AUTO_TEST_CASE(a_bad_label_is_refused_before_the_window_is_sealed) {
  Metrics metrics(Group::solo());
  metrics.sum("x", 1);
  const std::string label(129, 'x');
  check_throws([&] { metrics.start_sync({.label = label}); }, ErrorCode::limit_exceeded);
  BOOST_TEST(metrics.sync()["x"] == 1.0);
}

BOOST_AUTO_TEST_CASE(stepped_ranks_await_the_result) {
  const auto program = [](const Group& group) -> Task<double> {
    Metrics metrics(group);
    metrics.sum("ranks", 1);
    const PendingReport pending = metrics.start_sync();
    if (group.rank() > 0) co_return 0;
    const Report report = co_await pending.async_result();
    co_return report["ranks"];
  };
  BOOST_TEST(sim::run(100, program).results().front() == 100.0);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
