// A collective call whose device is late keeps checking on the other ranks.
#include <functional>
#include <stdexcept>

#include "support/checks.hpp"
#include "support/device.hpp"

namespace rankwise::test {
namespace {

// Each gives the rank's values, rank and rank + 10, to one kind of call, and returns one number.
using DeviceCall = std::function<double(const Group&, const View&)>;
struct KnownCall {
  std::string_view name;
  DeviceCall make;
  double on_three_ranks;
};

Evaluation evaluated(const Group& group, const View& values, EvaluationOptions options = {}) {
  Evaluation evaluation(group, std::move(options));
  evaluation.batch({group.rank(), group.rank() + 10}).sum("x", values);
  return evaluation;
}

Metrics summed(const Group& group, const View& values) {
  Metrics metrics(group);
  metrics.sum("x", values);
  return metrics;
}

std::vector<KnownCall> calls_that_read_a_device() {
  return {
      {"sync",
       [](auto& group, auto& values) -> double { return summed(group, values).sync()["x"]; }, 36},
      {"save of metrics",
       [](auto& group, auto& values) -> double {
         Metrics loaded(Group::solo());
         loaded.load(summed(group, values).save());
         return loaded.local()["x"];
       },
       36},
      {"finish",
       [](auto& group, auto& values) -> double {
         return evaluated(group, values).finish().metrics["x"];
       },
       36},
      {"save of an evaluation",
       [](auto& group, auto& values) -> double {
         Evaluation loaded(Group::solo());
         loaded.load(evaluated(group, values).save());
         return loaded.finish().metrics["x"];
       },
       36},
      {"flush",
       [](auto& group, auto& values) {
         double rows = 0;
         const auto count = [&](const Chunk& chunk) {
           rows += static_cast<double>(chunk.ids.size());
         };
         evaluated(group, values, {.sink = count}).flush();
         return rows;
       },
       6},
      {"gather",
       [](const Group& group, auto& values) {
         return group.gather(Rows(values)).rows[3].item<double>();
       },
       11},
      {"moments_by_key",
       [](const Group& group, const View& values) {
         return moments_by_key(group, values, Keys{"a", "b"}).mean[1];
       },
       11},
      {"whiten",
       [](const Group& group, const View& values) {
         const Doubles whitened = whiten(group, values).to_vector<double>();
         return whitened[0] < 0 && whitened[1] > 0 ? 1 : 0;
       },
       1},
      {"count_tokens",
       [](const Group& group, const View& values) {
         return static_cast<double>(count_tokens(group, values));
       },
       5},
  };
}

double make_late(const KnownCall& call, const Group& group, Device& device) {
  return call.make(group, device.send(Doubles{1.0 * group.rank(), group.rank() + 10.0}));
}

// Rank 0 of two, whose other rank never comes.
struct Deserted final : Transport {
  explicit Deserted(std::chrono::milliseconds& seen) : deadline(seen) {}
  int rank() const override { return 0; }
  int size() const override { return 2; }
  std::span<const std::byte> all_gather(std::span<const std::byte> /*mine*/,
                                        std::chrono::milliseconds timeout) override {
    deadline = timeout;
    throw TransportError(ErrorCode::rank_absent, "rank 1 did not come", {1});
  }
  std::chrono::milliseconds& deadline;
};

}  // namespace

BOOST_AUTO_TEST_SUITE(late_device)

BOOST_AUTO_TEST_CASE(results_do_not_depend_on_how_late_each_device_is) {
  for (const KnownCall& call : calls_that_read_a_device()) {
    const Doubles results = simulate(3, [&](const Group& group) {
      Device device;
      device.late_by = 2 * group.rank();
      return make_late(call, group, device);
    });
    BOOST_TEST_CONTEXT(call.name) { CHECK_SAME(results, Doubles(3, call.on_three_ranks)); }
  }
}

BOOST_AUTO_TEST_CASE(a_rank_that_is_gone_is_named_at_the_first_check) {
  for (const KnownCall& call : calls_that_read_a_device()) {
    simulate(3, [&](const Group& group) {
      if (group.rank() == 1) return;
      Device device;
      device.stuck = true;
      BOOST_TEST_CONTEXT(call.name) {
        const auto error = check_throws<TransportError>([&] { make_late(call, group, device); },
                                                        ErrorCode::rank_absent, {"device"});
        CHECK_SAME(error.ranks(), Ranks{1});
        BOOST_TEST(device.waits == 1);
      }
    });
  }
}

BOOST_AUTO_TEST_CASE(a_rank_that_dies_later_is_named_too_and_the_values_stay) {
  const auto program = [](const Group& group) {
    Device device;
    device.stuck = true;
    Metrics metrics = summed(group, device.send(Doubles{1, 2}));
    const auto error = check_throws<TransportError>(
        [&] { metrics.sync(); },
        group.rank() == 2 ? ErrorCode::transport_failed : ErrorCode::rank_absent);
    if (group.rank() != 2) CHECK_SAME(error.ranks(), Ranks{2});
    device.stuck = false;
    BOOST_TEST(metrics.local()["x"] == 3.0);
  };
  sim::run_threads(3, program, {.faults = {{sim::Fault::Kind::die, 2, 5}}}).results();
}

BOOST_AUTO_TEST_CASE(the_check_ends_before_a_watchdog_with_the_same_timeout) {
  const std::chrono::milliseconds watchdog = std::chrono::minutes(10);
  std::chrono::milliseconds deadline{};
  Device device;
  device.stuck = true;
  Metrics metrics = summed(Group(std::make_unique<Deserted>(deadline)), device.send(Doubles{1}));
  check_throws<TransportError>([&] { metrics.sync(); }, ErrorCode::rank_absent);
  BOOST_TEST((device.last_timeout + deadline + std::chrono::seconds(30) < watchdog));
  BOOST_TEST((deadline > watchdog / 2));
}

BOOST_AUTO_TEST_CASE(a_failure_reaches_ranks_whose_devices_wait_for_it) {
  simulate(3, [](const Group& group) {
    Device device;
    device.stuck = true;
    Metrics metrics = summed(group, device.send(Doubles{1}));
    if (group.rank() == 1) {
      group.fail(std::runtime_error("out of memory"));
    } else {
      check_throws<AgreedError>([&] { metrics.sync(); }, ErrorCode::rank_failed, {"out of memory"});
    }
    device.stuck = false;
    BOOST_TEST(metrics.sync()["x"] == 3.0);
  });
}

BOOST_AUTO_TEST_CASE(devices_that_stay_stuck_time_out_and_leave_the_group_usable) {
  simulate(2, [](const Group& group) {
    Device device;
    device.stuck = true;
    Metrics metrics = summed(group, device.send(Doubles{1}));
    check_throws([&] { metrics.sync(); }, ErrorCode::device_timeout, {"600000 ms"});
    BOOST_TEST((device.waits * device.last_timeout == group.options().timeout));
    device.stuck = false;
    BOOST_TEST(metrics.sync()["x"] == 2.0);
  });
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
