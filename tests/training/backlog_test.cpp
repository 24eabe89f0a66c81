#include <algorithm>
#include <memory>

#include "support/checks.hpp"
#include "support/device.hpp"

namespace rankwise::test {
namespace {

using namespace std::chrono_literals;

struct Mirror final : Transport {
  int rank() const override { return 0; }
  int size() const override { return 1; }
  std::span<const std::byte> all_gather(std::span<const std::byte> mine,
                                        std::chrono::milliseconds /*timeout*/) override {
    return mine;
  }
};

// Room for two recordings of `large` values, and not for three.
constexpr std::size_t large = 50'000;
Group small_group() {
  return Group(std::make_unique<Mirror>(), {.timeout = 7s, .backlog_bytes = 1'000'000});
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(backlog, Device)

BOOST_AUTO_TEST_CASE(recording_never_waits_and_a_sync_waits_once) {
  Metrics metrics(Group::solo());
  for (int step = 1; step <= 100; ++step) {
    metrics.mean("loss", send(Doubles{1.0 * step, 1e9}),
                 {.mask = send(Ids{1, 0}), .weight = send(Doubles{2, 2})});
    metrics.total("tokens", send(Ids{step}));
  }
  BOOST_TEST(waits == 0);
  const Report report = metrics.sync();
  BOOST_TEST(waits == 1);
  BOOST_TEST(report["loss"] == 50.5);
  BOOST_TEST(report["tokens"].integer() == 5050);
  BOOST_TEST(copies_held == 0);
}

BOOST_AUTO_TEST_CASE(what_has_arrived_is_let_go_without_a_wait) {
  Metrics metrics(small_group());
  for (int step = 0; step < 10; ++step) {
    metrics.sum("x", send(Doubles(large, 1)));
    BOOST_TEST(copies_held == 1);
    catch_up();
  }
  BOOST_TEST(metrics.sync()["x"] == 500'000.0);
  BOOST_TEST(waits == 0);
}

BOOST_AUTO_TEST_CASE(recording_waits_once_when_the_limit_would_be_passed) {
  Metrics metrics(small_group());
  for (const int expected_waits : {0, 0, 1, 1, 2}) {
    metrics.sum("x", send(Doubles(large, 1)));
    BOOST_TEST(waits == expected_waits);
    BOOST_TEST(copies_held <= 2);
  }
  BOOST_TEST(metrics.sync()["x"] == 250'000.0);
}

BOOST_AUTO_TEST_CASE(one_recording_above_the_limit_does_not_wait_for_itself) {
  Metrics metrics(small_group());
  metrics.sum("x", send(Doubles(10 * large, 1)));
  BOOST_TEST(waits == 0);
  BOOST_TEST(metrics.sync()["x"] == 500'000.0);
}

BOOST_AUTO_TEST_CASE(scalars_fill_the_backlog_too) {
  Metrics metrics(small_group());
  for (int step = 0; step < 5'000; ++step) metrics.sum("x", send(Ids{1}));
  BOOST_TEST(copies_held < 2'000);
  BOOST_TEST(metrics.sync()["x"].integer() == 5'000);
}

BOOST_AUTO_TEST_CASE(host_values_that_have_to_queue_are_snapshotted) {
  Metrics metrics(Group::solo());
  Ids mask{1, 0};
  Doubles values{10, 20};
  metrics.sum("x", send(Doubles{1, 2}), {.mask = mask});
  metrics.sum("x", values);
  std::ranges::fill(mask, 0);
  std::ranges::fill(values, 0);
  BOOST_TEST(metrics.sync()["x"] == 31.0);
}

BOOST_AUTO_TEST_CASE(a_stuck_device_is_an_error_that_loses_nothing) {
  Metrics metrics(small_group());
  metrics.sum("early", 3);
  metrics.sum("x", send(Doubles(large, 1)));
  metrics.sum("x", send(Doubles(large, 1)));
  stuck = true;
  check_throws([&] { metrics.sync(); }, ErrorCode::device_timeout, {"7000 ms"});
  BOOST_TEST(last_timeout.count() == 7000);
  check_throws([&] { metrics.sum("refused", send(Doubles(large, 1))); }, ErrorCode::device_timeout);
  BOOST_TEST(metrics.local()["early"].integer() == 3);

  stuck = false;
  const Report report = metrics.sync();
  BOOST_TEST(report["early"].integer() == 3);
  BOOST_TEST(report["x"] == 100'000.0);
  BOOST_TEST(!report.contains("refused"));
}

BOOST_AUTO_TEST_CASE(discarding_drops_what_is_on_its_way_without_a_wait) {
  Metrics metrics(Group::solo());
  metrics.sum("x", send(Ids{1}));
  metrics.discard();
  metrics.sum("x", send(Ids{10}));
  metrics.sum("y", send(Ids{100}));
  metrics.discard("y");
  BOOST_TEST(waits == 0);
  BOOST_TEST(copies_held == 1);
  const Report report = metrics.sync();
  BOOST_TEST(report["x"].integer() == 10);
  BOOST_TEST(!report.contains("y"));
}

BOOST_AUTO_TEST_CASE(a_bad_shape_raises_at_once_and_a_bad_value_at_the_sync) {
  Metrics metrics(Group::solo());
  check_throws([&] { metrics.sum("x", send(Ids{1, 2}), {.mask = send(Ids{1, 1, 1})}); },
               ErrorCode::invalid_shape);
  metrics.mean("y", 1.0, {.weight = send(Doubles{-1})[0]});
  BOOST_TEST(waits == 0);
  check_throws<AgreedError>([&] { metrics.sync(); }, ErrorCode::invalid_weight, {"y"});
}

BOOST_AUTO_TEST_CASE(an_evaluation_from_a_device_waits_once_with_ids_or_with_a_plan) {
  const Plan loader = Plan::batch_shard(109, {.batch_size = 12, .world_size = 3});
  for (const EvaluationOptions& options : {EvaluationOptions{.size = 109}, {.plan = loader}}) {
    simulate(3, [&](const Group& group) {
      Device device;
      Evaluation evaluation(group, options);
      for (const Ids& ids : loader.batches(group.rank())) {
        Batch rows = evaluation.batch(device.send(ids));
        rows.mean("id", device.send(ids));
        rows.collect("id again", device.send(ids));
        std::vector<View> ragged;
        for (const std::int64_t id : ids)
          ragged.push_back(device.send(Ids(static_cast<std::size_t>(id % 3), id)));
        rows.collect("ragged", ragged);
      }
      BOOST_TEST(device.waits == 0);
      const EvaluationResult result = evaluation.finish();
      BOOST_TEST(device.waits == 1);
      BOOST_TEST(result.metrics["id"] == 54.0);
      CHECK_SAME(stack(result.rows["id again"]).to_vector<std::int64_t>(), ids_from(0, 109));
      CHECK_SAME(result.rows["ragged"][107].to_vector<std::int64_t>(), Ids{107, 107});
    });
  }
}

BOOST_AUTO_TEST_CASE(records_and_objects_from_a_device_wait_only_for_the_finish) {
  Evaluation evaluation(Group::solo());
  Rows objects;
  objects.push_object({Object::List{{"b"}, {Object::Array(send(Ids{7, 8}))}}});
  objects.push_object({});
  evaluation.batch({1, 0}).collect("x",
                                   Rows::records({{"more", objects}, {"id", send(Ids{1, 0})}}));
  BOOST_TEST(waits == 0);
  const Rows rows = evaluation.finish().rows["x"];
  BOOST_TEST(waits == 1);
  BOOST_TEST(copies_held == 0);
  CHECK_SAME(rows.column("id").elements().to_vector<std::int64_t>(), Ids{0, 1});
  const auto items = std::get<Object::List>(rows.column("more").object(1).value);
  CHECK_SAME(std::get<Object::Array>(items.at(1).value).values().to_vector<std::int64_t>(),
             Ids{7, 8});
}

BOOST_AUTO_TEST_CASE(an_evaluation_outlasts_a_stuck_device) {
  Evaluation evaluation(small_group(), {.size = 4});
  const auto record = [&](const Ids& ids) {
    Batch rows = evaluation.batch(send(ids));
    rows.sum("sum", send(ids));
    rows.collect("id", send(ids));
  };
  record({3, 1});
  catch_up();
  record({0, 2});
  stuck = true;
  check_throws([&] { evaluation.finish(); }, ErrorCode::device_timeout);
  CHECK_SAME(evaluation.local().ids.to_vector(), Ids{1, 3});

  stuck = false;
  const EvaluationResult result = evaluation.finish();
  BOOST_TEST(result.metrics["sum"].integer() == 6);
  CHECK_SAME(stack(result.rows["id"]).to_vector<std::int64_t>(), Ids{0, 1, 2, 3});
}

BOOST_AUTO_TEST_CASE(reading_a_view_waits_for_it) {
  CHECK_SAME(send(Ids{4, 5}).to_vector<std::int64_t>(), Ids{4, 5});
  stuck = true;
  check_throws([&] { return Rows(send(Ids{4, 5}))[0]; }, ErrorCode::device_timeout);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
