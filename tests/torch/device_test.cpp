// Tensors on a device. ./dev test-gpu names one; otherwise deferred CPU tensors take its path.
#include <cstdlib>

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/ones.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <torch/csrc/distributed/c10d/Backend.hpp>
#ifdef USE_C10D_NCCL
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDAGuard.h>
#endif

#include "rankwise/torch.hpp"

#include "support/checks.hpp"

namespace rankwise::test {
namespace {

struct OnDevice {
  const char* name = std::getenv("RANKWISE_TEST_DEVICE");  // NOLINT(concurrency-mt-unsafe)
  at::Device device{name != nullptr ? name : "cpu"};

  OnDevice() { defer_cpu_tensors(device.is_cpu()); }
  ~OnDevice() { defer_cpu_tensors(false); }

  at::Tensor two_by_three() const { return at::arange(6, at::kFloat).view({2, 3}).to(device); }
};

// Runs `action` while a graph is being captured, which must survive that. On the CPU, whose streams
// never capture, stand-ins say that they do.
void while_capturing(at::Device device, const auto& action) {
#ifdef USE_C10D_NCCL
  if (device.is_cuda()) {
    const c10::cuda::CUDAStreamGuard side(c10::cuda::getStreamFromPool());
    at::cuda::CUDAGraph graph;
    graph.capture_begin();
    action();
    return graph.capture_end();
  }
#endif
  struct Capturing final : c10::impl::NoOpDeviceGuardImpl<at::kCPU> {
    // NOLINTNEXTLINE(modernize-use-override, readability-identifier-naming): not in LibTorch 2.11
    bool isStreamCapturing(const c10::Stream& /*stream*/) const { return true; }
  };
  static const Capturing capturing;
  auto& streams = c10::impl::device_guard_impl_registry.at(static_cast<std::size_t>(device.type()));
  const c10::impl::DeviceGuardImplInterface* const usual = streams.exchange(&capturing);
  BOOST_CHECK_NO_THROW(action());
  streams = usual;
}

// A device's backend whose other rank never comes.
struct LonelyBackend final : c10d::Backend {
  struct PendingWork final : c10d::Work {
    bool isCompleted() override { return false; }
    bool wait(std::chrono::milliseconds /*timeout*/) override { return waited_for = true; }

    bool waited_for = false;
  };

  LonelyBackend() : Backend(0, 2) {}
  c10::intrusive_ptr<c10d::Work> allgather(std::vector<std::vector<at::Tensor>>& /*outputs*/,
                                           std::vector<at::Tensor>& inputs,
                                           const c10d::AllgatherOptions& /*options*/) override {
    given = inputs.front();
    return work;
  }

  c10::intrusive_ptr<PendingWork> work = c10::make_intrusive<PendingWork>();
  at::Tensor given;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(device_tensors, OnDevice)

BOOST_AUTO_TEST_CASE(every_dtype_and_stride_arrives_as_it_was) {
  for (const at::ScalarType type : {at::kBool, at::kLong, at::kHalf, at::kBFloat16, at::kDouble}) {
    const at::Tensor matrix = two_by_three().to(type);
    for (const at::Tensor& tensor : {matrix, matrix.t(), matrix.select(1, 2), matrix[1][1],
                                     matrix[0].expand({4, 3}), matrix.slice(0, 0, 0)}) {
      const View view(tensor);
      BOOST_TEST(view.transfer() != nullptr);
      BOOST_TEST(to_tensor(view).equal(tensor.cpu()));
    }
  }
}

BOOST_AUTO_TEST_CASE(what_is_recorded_under_inference_mode_can_be_synced_outside_it) {
  Metrics metrics(Group::solo());
  {
    const c10::InferenceMode inference;
    metrics.sum("x", two_by_three());
  }
  BOOST_TEST(metrics.sync()["x"] == 15.0);
}

BOOST_AUTO_TEST_CASE(changing_a_tensor_after_recording_it_changes_nothing) {
  Metrics metrics(Group::solo());
  const at::Tensor loss = two_by_three();
  const at::Tensor mask = loss > 2;
  metrics.mean("loss", loss, {.mask = mask});
  loss.fill_(100);
  mask.fill_(false);
  metrics.sum("later", loss);
  loss.zero_();
  const Report report = metrics.sync();
  BOOST_TEST(report["loss"] == 4.0);
  BOOST_TEST(report["later"] == 600.0);
}

BOOST_AUTO_TEST_CASE(neither_the_graph_nor_the_memory_of_a_recorded_tensor_is_kept) {
  Metrics metrics(Group::solo());
  const at::Tensor weights = two_by_three().requires_grad_();
  at::Tensor activation = weights + 1;
  at::Tensor loss = activation * activation;  // Its graph saves the activation.
  const auto saved = activation.storage().getWeakStorageImpl();
  const auto own = loss.storage().getWeakStorageImpl();
  metrics.sum("loss", loss);
  activation.reset();
  BOOST_TEST(!saved.expired());
  loss.reset();
  BOOST_TEST(saved.expired());
  BOOST_TEST(own.expired());
  BOOST_TEST(metrics.sync()["loss"] == 91.0);
}

BOOST_AUTO_TEST_CASE(a_capture_is_refused_and_spoils_neither_the_graph_nor_the_records) {
  Metrics metrics(Group::solo());
  const at::Tensor loss = two_by_three();
  metrics.sum("x", loss);
  while_capturing(device, [&] {
    const auto refuses = [](const auto& action) {
      check_throws(action, ErrorCode::invalid_argument, {"captured", "after each replay"});
    };
    loss.add(1);  // Something for the graph to hold.
    refuses([&] { return View(loss); });
    // These would ask whether the first values have arrived.
    refuses([&] { metrics.sum("x", 100.0F); });
    refuses([&] { metrics.sync(); });
  });
  metrics.sum("x", loss);
  BOOST_TEST(metrics.sync()["x"] == 30.0);
}

BOOST_AUTO_TEST_CASE(an_evaluation_takes_its_ids_values_and_rows_from_one_reused_buffer) {
  const Plan loader = Plan::batch_shard(109, {.batch_size = 12, .world_size = 3});
  simulate(3, [&](const Group& group) {
    Evaluation evaluation(group, {.size = 109});
    const at::Tensor ids = at::ones({12}, at::dtype(at::kLong).device(device));
    for (const Ids& batch : loader.batches(group.rank())) {
      ids.copy_(to_tensor(batch));
      Batch rows = evaluation.batch(ids);
      rows.mean("id", ids);
      rows.collect("id again", ids);
      rows.collect("listed", ids.unbind());
    }
    const EvaluationResult result = evaluation.finish();
    BOOST_TEST(result.metrics["id"] == 54.0);
    BOOST_TEST(to_tensor(stack(result.rows["id again"])).equal(at::arange(109)));
    BOOST_TEST(to_tensor(stack(result.rows["listed"])).equal(at::arange(109)));
  });
}

// On NCCL, wait() returns before the data is there, and wait(timeout) aborts the communicator.
BOOST_AUTO_TEST_CASE(an_exchange_on_a_device_is_polled_and_not_waited_for) {
  const auto backend = c10::make_intrusive<LonelyBackend>();
  const Group group = borrow_torch(backend, at::kMeta, {.timeout = std::chrono::milliseconds(50)});
  check_throws<TransportError>([&] { group.any(true); }, ErrorCode::transport_failed,
                               {"The deadline passed"});
  BOOST_TEST(backend->given.is_meta());
  BOOST_TEST(!backend->work->waited_for);
}

BOOST_AUTO_TEST_CASE(a_check_makes_scores_scalars_and_copies_nothing_that_is_in_place) {
  at::Tensor tokens = two_by_three().requires_grad_();
  at::Tensor column = at::ones({2, 1}, device);
  std::vector<at::Tensor> rewards{at::ones({1}) * 3, (at::ones({1}) * 4)[0]};
  const at::Tensor tokens_before = tokens;
  const void* const column_memory = column.const_data_ptr();

  TensorCheck(Group::solo(), 2, device)
      .field("tokens", tokens)
      .scores("column", column)
      .scores("rewards", rewards)
      .run();
  BOOST_TEST(tokens.is_same(tokens_before));
  BOOST_TEST(column.const_data_ptr() == column_memory);
  CHECK_SAME(column.sizes().vec(), Ids{2});
  for (const at::Tensor& reward : rewards) {
    BOOST_TEST(reward.dim() == 0);
    BOOST_TEST(reward.device().type() == device.type());
  }
  BOOST_TEST((rewards[0] + rewards[1]).item<float>() == 7.0F);
}

BOOST_AUTO_TEST_CASE(a_check_moves_every_field_to_the_target_device) {
  at::Tensor tokens = two_by_three();
  at::Tensor one_score = at::ones({2});
  std::vector<at::Tensor> ragged{at::ones({1}), at::ones({5})};
  TensorCheck(Group::solo(), 2, at::kMeta)
      .field("tokens", tokens)
      .field("ragged", ragged)
      .scores("scores", one_score)
      .run();
  for (const at::Tensor& tensor : {tokens, one_score, ragged[0], ragged[1]})
    BOOST_TEST(tensor.is_meta());
  CHECK_SAME(ragged[0].sizes().vec(), Ids{1});
}

BOOST_AUTO_TEST_CASE(one_ranks_bad_tensor_is_an_error_on_all_and_changes_no_tensor) {
  const auto refuses = [&](const std::vector<at::Tensor>& bad, Words words) {
    const auto program = [&](const Group& group) {
      std::vector rewards = group.rank() == 1 ? bad : std::vector{at::ones({1}), at::ones({1})};
      try {
        TensorCheck(group, 2, device).scores("rewards", rewards).run();
      } catch (const AgreedError&) {
        BOOST_TEST(rewards[0].dim() == 1);
        throw;
      }
    };
    check_agreed(2, program, ErrorCode::invalid_step, {1}, words);
  };
  const at::Tensor sound = at::ones({1});
  refuses({sound}, {"rewards", "expected length 2, got 1"});
  refuses({sound, at::ones({1, 1})}, {"[1] (expected shape [] or [1], got [1, 1])"});
  refuses({sound, at::ones({2})}, {"got [2]"});
  refuses({sound, at::Tensor()}, {"[1]", "undefined"});
  refuses({sound, sound.to(at::kMeta)}, {"meta"});
  refuses({sound, at::ones(Ids(17, 1))}, {"too many dimensions"});

  const auto short_field = [&](const Group& group) {
    at::Tensor tokens = two_by_three();
    TensorCheck(group, 2 + group.rank(), device).field("tokens", tokens).run();
  };
  check_agreed(2, short_field, ErrorCode::invalid_step, {1}, {"tokens", "[3, ...], got [2, 3]"});
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
