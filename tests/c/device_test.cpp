// The C interface on the test double of NCCL and CUDA, called from C++ as a .cu file would call it.
#include <array>

#include <boost/test/unit_test.hpp>

#include "nccl/trainer.hpp"
#include "rankwise.h"

// RANKWISE_OPTIONS leaves fields out on purpose.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

namespace rankwise::test {
namespace {

void check(rankwise_status status,
           const std::source_location place = std::source_location::current()) {
  expect(status == RANKWISE_OK, rankwise_last_error()->message, place);
}

rankwise_array two_floats(const void* data, cudaStream_t stream) {
  return rankwise_on_device(rankwise_vector(data, RANKWISE_FLOAT32, 2), stream);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(c_on_double)

BOOST_AUTO_TEST_CASE(recording_does_not_wait_and_reads_in_stream_order) {
  on_ranks(3, [](const Group& world) {
    const Trainer trainer(world, /*blocking=*/true);
    ncclComm_t communicator = trainer.communicator;
    cudaStream_t stream = trainer.stream;
    const DeviceFloats device_losses({-1, -1});
    const DeviceFloats device_mask({0, 1});
    rankwise_group* group = nullptr;
    rankwise_metrics* metrics = nullptr;
    check(rankwise_group_from_nccl(communicator, stream, nullptr, &group));
    check(rankwise_metrics_create(group, nullptr, &metrics));
    rankwise_recorder* recorder = rankwise_metrics_recorder(metrics);
    {
      const Stall stall(stream);
      device_losses.assign({100, static_cast<float>(world.rank() + 1)}, stream);
      const rankwise_array mask = two_floats(device_mask.data(), stream);
      const void* d_losses = device_losses.data();
      rankwise_array losses = rankwise_vector(d_losses, RANKWISE_FLOAT32, 2);
      check(rankwise_mean(recorder, "loss", rankwise_on_device(losses, stream),
                          RANKWISE_OPTIONS(verb, .mask = mask)));
      expect(!trainer.stream.idle());
    }
    rankwise_report* report = nullptr;
    double loss = 0;
    check(rankwise_metrics_sync(metrics, nullptr, &report));
    check(rankwise_report_get(report, "loss", &loss));
    expect(loss == 2 && rankwise_group_size(group) == 3);
    rankwise_report_free(report);
    rankwise_metrics_free(metrics);
    rankwise_group_free(group);
  });
}

BOOST_AUTO_TEST_CASE(rows_come_from_the_device_and_host_memory_is_refused) {
  on_ranks(1, [](const Group& /*world*/) {
    const Stream stream;
    const DeviceFloats scores({5, 7});
    const std::array<int, 2> ids{1, 0};
    rankwise_group* group = nullptr;
    rankwise_evaluation* evaluation = nullptr;
    rankwise_recorder* rows = nullptr;
    check(rankwise_group_solo(&group));
    check(rankwise_evaluation_create(group, nullptr, &evaluation));
    check(rankwise_evaluation_batch(evaluation, rankwise_vector(ids.data(), RANKWISE_INT32, 2),
                                    nullptr, &rows));
    check(rankwise_collect(rows, "score", two_floats(scores.data(), stream)));
    expect(rankwise_sum(rows, "x", two_floats(ids.data(), stream), nullptr) ==
           RANKWISE_INVALID_ARGUMENT);

    rankwise_result* result = nullptr;
    rankwise_array collected{};
    check(rankwise_evaluation_finish(evaluation, nullptr, &result));
    check(rankwise_result_elements(result, "score", &collected));
    const auto* const floats = static_cast<const float*>(collected.data);
    expect(collected.on_device == 0 && collected.shape[0] == 2 && floats[0] == 7 && floats[1] == 5);
    rankwise_result_free(result);
    rankwise_evaluation_free(evaluation);
    rankwise_group_free(group);
  });
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test

#pragma GCC diagnostic pop
