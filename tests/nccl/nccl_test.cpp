// Runs on the test double and, in ./dev test-gpu, on GPUs.
#include <filesystem>
#include <numeric>
#include <sstream>

#include <boost/test/unit_test.hpp>
#include <unistd.h>

#include "nccl/evaluate.hpp"
#include "nccl/trainer.hpp"

namespace rankwise::test {
namespace {

Group own_group(const Group& world, cudaStream_t stream, const GroupOptions& options = {}) {
  return from_nccl_id(share_nccl_id(world), world.rank(), world.size(), stream, options);
}

enum class Kind : std::uint8_t { split, own, borrowed };

Group connect(Kind kind, const Group& world, const Trainer& trainer) {
  if (kind == Kind::split) return from_nccl(trainer.communicator, trainer.stream);
  if (kind == Kind::own) return own_group(world, trainer.stream);
  return borrow_nccl(trainer.communicator, trainer.stream, OnFailure::leave);
}

// Rank 1 skips a sync. The others must fail in time, and keep their records.
void sync_without_rank_1(const Group& world, const Group& group) {
  Metrics metrics(group);
  metrics.sum("x", 10 + group.rank());
  if (group.rank() != 1) {
    expect_missed_deadline([&] { metrics.sync(); }, "a rank did not come. Which one is unknown");
    expect(group.closed());
    expect(metrics.local()["x"].integer() == 10 + group.rank());
  }
  world.all(true);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(nccl)

BOOST_AUTO_TEST_CASE(every_kind_of_group_takes_turns_with_the_trainers_collectives) {
  for (const bool blocking : {true, false}) {
    for (const Kind kind : {Kind::split, Kind::own, Kind::borrowed}) {
      on_ranks(3, [&](const Group& world) {
        const Trainer trainer(world, blocking);
        trainer.all_reduce();
        const Group group = connect(kind, world, trainer);
        expect(group.rank() == world.rank() && group.size() == 3);
        Metrics metrics(group);
        for (const double gradient : {9.0, 27.0, 81.0}) {
          trainer.all_reduce();
          metrics.mean("gradient", trainer.gradient.view(trainer.stream));
          expect(metrics.sync()["gradient"] == gradient);
        }
        // With no value to wait for, only the exchange itself keeps the order.
        trainer.all_reduce();
        expect(group.any(group.rank() == 2));
        expect(trainer.read_gradient() == 243);
        world.all(true);
      });
    }
  }
}

BOOST_AUTO_TEST_CASE(unequal_payloads_of_several_slices_arrive_whole) {
  on_ranks(3, [](const Group& world) {
    const Stream stream;
    const Group group = own_group(world, stream);
    const auto of_rank = [](int sender) {
      std::vector<int> numbers(static_cast<std::size_t>(sender) * 1'500'000);
      std::iota(numbers.begin(), numbers.end(), sender);
      return numbers;
    };
    const Gathered all = group.gather(std::vector<std::vector<int>>{of_rank(group.rank())});
    for (int sender = 0; sender < 3; ++sender)
      expect(all.rows[sender].to_vector<int>() == of_rank(sender));
  });
}

BOOST_AUTO_TEST_CASE(recording_a_device_array_does_not_wait_and_keeps_the_order_of_its_stream) {
  on_ranks(1, [](const Group& world) {
    const Stream stream;
    const DeviceFloats values({1, 2});
    Metrics metrics(world);
    {
      const Stall stall(stream);
      metrics.sum("before", values.view(stream));
      values.assign({10, 20}, stream);
      metrics.sum("after", values.view(stream));
      expect(!stream.idle());
    }
    const Report report = metrics.sync();
    expect(report["before"] == 3.0 && report["after"] == 30.0);
  });
}

BOOST_AUTO_TEST_CASE(a_view_that_was_dropped_early_does_not_write_into_a_later_one) {
  on_ranks(1, [](const Group& /*world*/) {
    const Stream slow;
    const Stream fast;
    // Of a size that no other case has, so that the pool holds only these.
    const DeviceFloats ones(std::vector<float>(5000, 1));
    const DeviceFloats twos(std::vector<float>(5000, 2));
    std::optional<Stall> stall(slow);
    ones.view(slow);
    const View later = twos.view(fast);
    fast.drain();
    stall.reset();
    slow.drain();
    expect(later.to_vector<float>() == std::vector<float>(5000, 2));
  });
}

BOOST_AUTO_TEST_CASE(a_capture_is_refused_and_spoils_neither_the_graph_nor_the_records) {
  on_ranks(1, [](const Group& world) {
    const Stream stream;
    const DeviceFloats values({1, 2});
    const ncclUniqueId id = share_nccl_id(world);
    const Group group = own_group(world, stream);
    Metrics metrics(world);
    values.view(stream);  // It leaves staging memory in the pool, with an event to query.
    metrics.sum("x", values.view(stream));
    while_capturing(stream, [&] {
      const std::string_view fix = "after each replay";
      expect_error<InputError>([&] { values.view(stream); }, ErrorCode::invalid_argument, fix);
      expect_error<InputError>([&] { from_nccl_id(id, 0, 1, stream); }, ErrorCode::invalid_argument,
                               fix);
      expect_error<TransportError>([&] { group.all(true); }, ErrorCode::transport_failed, fix);
      metrics.sum("x", 10.0F);  // It asks whether the first values have arrived.
    });
    metrics.sum("x", values.view(stream));
    expect(metrics.sync()["x"] == 16.0);
  });
}

BOOST_AUTO_TEST_CASE(bad_arguments_are_refused_with_the_fix) {
  on_ranks(1, [](const Group& world) {
    const auto refuses = [](const auto& action, std::string_view words) {
      expect_error<InputError>(action, ErrorCode::invalid_argument, words);
    };
    const float on_host = 1;
    refuses([&] { device_view(&on_host, DType::float32, {}, nullptr); }, "not on a device");
    refuses([] { from_nccl(nullptr, nullptr); }, "null");
    refuses([] { borrow_nccl(nullptr, nullptr, OnFailure::leave); }, "null");
    refuses([] { from_nccl_id({}, 2, 2, nullptr); }, "rank 2 of 2");
    refuses([&] { own_group(world, nullptr, {.timeout = {}}); }, "deadline");
    expect(device_view(nullptr, DType::float32, {0, 3}, nullptr).size() == 0);
  });
}

BOOST_AUTO_TEST_CASE(the_example_gives_every_rank_the_exact_result) {
  for (const int size : {1, 3}) {
    on_ranks(size, [size](const Group& world) {
      const std::string name = "rankwise-nccl-id-" + std::to_string(getpid());
      const auto id_file = std::filesystem::temp_directory_path() / world.broadcast(name).text(0);
      std::ostringstream out;
      example::evaluate(world.rank(), size, id_file, out);
      // The squares of 0 to 108 add up to 108 × 109 × 217 / 6. Batches of 12 pad them to 120 or
      // 144.
      const std::string filler = size == 1 ? "11" : "35";
      expect(out.str() == "109 samples, " + filler + " repeats dropped: mean=3906 sum=425754\n",
             out.str());
      world.all(true);
      expect(!std::filesystem::exists(id_file));
    });
  }
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(nccl_faults)

// The first exchange waits on the host, to connect. Later ones wait on the device.
BOOST_AUTO_TEST_CASE(an_absent_rank_costs_the_private_communicator_and_spares_the_trainers) {
  for (const bool connected : {false, true}) {
    on_ranks(3, [connected](const Group& world) {
      const Trainer trainer(world, /*blocking=*/true);
      const Group group =
          from_nccl(trainer.communicator, trainer.stream, {.timeout = short_timeout});
      if (connected) group.all(true);
      sync_without_rank_1(world, group);
      trainer.all_reduce();
      expect(trainer.read_gradient() == 3);
      world.all(true);
    });
  }
}

BOOST_AUTO_TEST_CASE(a_borrowed_communicator_is_aborted_or_left_as_its_owner_chose) {
  for (const OnFailure choice : {OnFailure::abort, OnFailure::leave}) {
    for (const bool connected : {false, true}) {
      on_ranks(3, [=](const Group& world) {
        Trainer trainer(world, /*blocking=*/false);
        if (connected) trainer.all_reduce();
        trainer.stream.drain();
        world.all(true);
        sync_without_rank_1(world, borrow_nccl(trainer.communicator, trainer.stream, choice,
                                               {.timeout = short_timeout}));
        // The double notes a second abort, and one that is missing.
        if (choice == OnFailure::abort && world.rank() != 1) trainer.communicator = nullptr;
      });
    }
  }
}

BOOST_AUTO_TEST_CASE(making_a_communicator_has_a_deadline) {
  on_ranks(3, [](const Group& world) {
    const Trainer trainer(world, /*blocking=*/false);
    const ncclUniqueId id = share_nccl_id(world);
    const GroupOptions options{.timeout = short_timeout};
    if (world.rank() != 1) {
      expect_missed_deadline([&] { from_nccl_id(id, world.rank(), 3, trainer.stream, options); },
                             "a rank did not come");
      expect_missed_deadline([&] { from_nccl(trainer.communicator, trainer.stream, options); },
                             "a rank did not come");
    }
    world.all(true);
  });
}

BOOST_AUTO_TEST_CASE(dropping_a_group_before_the_others_do_does_not_hang) {
  on_ranks(2, [](const Group& world) {
    const Stream stream;
    std::optional group(own_group(world, stream));
    expect(group->all(true));
    world.all(true);
    if (world.rank() == 0) group.reset();
    world.all(true);
  });
}

BOOST_AUTO_TEST_CASE(a_stuck_stream_is_told_apart_from_an_absent_rank) {
  on_ranks(2, [](const Group& world) {
    const Stream stream;
    const Group group = own_group(world, stream, {.timeout = short_timeout});
    std::optional<Stall> stall;
    if (world.rank() == 1) stall.emplace(stream);
    expect_missed_deadline([&] { group.all(true); },
                           stall ? "the trainer's stream did not finish" : "a rank did not come");
  });
}

BOOST_AUTO_TEST_CASE(values_behind_a_stuck_stream_time_out_and_are_not_lost) {
  on_ranks(1, [](const Group& world) {
    const Stream stream;
    const DeviceFloats values({1, 2});
    Metrics metrics(own_group(world, stream, {.timeout = short_timeout}));
    {
      const Stall stall(stream);
      metrics.sum("x", values.view(stream));
      expect_error<InputError>([&] { metrics.sync(); }, ErrorCode::device_timeout, "stuck");
    }
    expect(metrics.sync()["x"] == 3.0);
  });
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
