// What the backend does in states that only the test double can bring about or observe.
#include <boost/test/unit_test.hpp>

#include "nccl/double/controls.hpp"
#include "nccl/trainer.hpp"

namespace rankwise::test {

BOOST_AUTO_TEST_SUITE(nccl_on_double)

BOOST_AUTO_TEST_CASE(steady_steps_and_later_groups_allocate_nothing) {
  on_ranks(3, [](const Group& world) {
    const Stream stream;
    const DeviceFloats loss({1, 2});
    const auto train = [&](int steps) {
      Metrics metrics(from_nccl_id(share_nccl_id(world), world.rank(), 3, stream));
      for (int step = 0; step < steps; ++step) {
        metrics.mean("loss", loss.view(stream));
        expect(metrics.sync()["loss"] == 1.5);
      }
      world.all(true);
      return nccl_double::counts().allocations;
    };
    const int warm = train(2);
    expect(train(50) == warm);
  });
}

BOOST_AUTO_TEST_CASE(the_result_of_a_collective_that_failed_is_never_read) {
  on_ranks(3, [](const Group& world) {
    const Stream stream;
    const Group group = from_nccl_id(share_nccl_id(world), world.rank(), 3, stream);
    if (world.rank() == 0) nccl_double::fail_next_collective();
    expect_error<TransportError>([&] { group.all(true); }, ErrorCode::transport_failed,
                                 "remote error");
    expect(group.closed());
  });
}

// The group's deadline is ten minutes, and that of `world` is one.
BOOST_AUTO_TEST_CASE(an_abort_that_waits_for_another_rank_does_not_hold_up_the_error) {
  on_ranks(2, [](const Group& world) {
    Trainer trainer(world, /*blocking=*/false);
    const OnFailure choice = world.rank() == 0 ? OnFailure::abort : OnFailure::leave;
    const Group group = borrow_nccl(trainer.communicator, trainer.stream, choice);
    if (choice == OnFailure::abort) {
      trainer.communicator = nullptr;
      nccl_double::fail_next_collective();
    }
    expect_error<TransportError>([&] { group.all(true); }, ErrorCode::transport_failed,
                                 "remote error");
    world.all(true);
  });
}

BOOST_AUTO_TEST_CASE(a_split_that_fails_leaves_no_communicator) {
  for (const bool blocking : {true, false}) {
    nccl_double::fail_next_split();
    on_ranks(2, [blocking](const Group& world) {
      const Trainer trainer(world, blocking);
      expect_error<TransportError>([&] { from_nccl(trainer.communicator, trainer.stream); },
                                   ErrorCode::transport_failed, "ncclCommSplit says");
    });
  }
}

BOOST_AUTO_TEST_CASE(a_private_communicator_is_small) {
  on_ranks(1, [](const Group& world) {
    const Trainer trainer(world, /*blocking=*/true);
    expect(nccl_double::counts().channels == 32);
    from_nccl(trainer.communicator, trainer.stream);
    expect(nccl_double::counts().channels == 2);
  });
}

BOOST_AUTO_TEST_CASE(it_works_where_the_environment_makes_every_communicator_block) {
  nccl_double::override_blocking(true);
  on_ranks(3, [](const Group& world) {
    const Stream stream;
    const Group group = from_nccl_id(share_nccl_id(world), world.rank(), 3, stream);
    expect(group.gather(10 + world.rank()).rows == Rows(std::vector{10, 11, 12}));
  });
  nccl_double::override_blocking(std::nullopt);
}

BOOST_AUTO_TEST_CASE(a_call_that_blocks_inside_nccl_does_not_hold_the_caller_and_is_not_aborted) {
  on_ranks(2, [](const Group& world) {
    const Trainer trainer(world, /*blocking=*/true);
    const Group group = borrow_nccl(trainer.communicator, trainer.stream, OnFailure::abort,
                                    {.timeout = short_timeout});
    if (world.rank() == 0) expect_missed_deadline([&] { group.all(true); }, "end the process");
    world.all(true);
    // This frees the thread that is stuck, which must then leave the communicator alone.
    if (world.rank() == 1) expect(group.all(true));
    world.all(true);
  });
}

BOOST_AUTO_TEST_CASE(what_is_on_another_device_is_refused) {
  on_ranks(1, [](const Group& world) {
    const Trainer trainer(world, /*blocking=*/true);
    cudaSetDevice(1);
    expect_error<InputError>([&] { trainer.read_gradient(); }, ErrorCode::invalid_argument,
                             "on device 0, and the current one is 1");
    expect_error<InputError>([&] { from_nccl(trainer.communicator, trainer.stream); },
                             ErrorCode::invalid_argument, "cudaSetDevice");
  });
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
