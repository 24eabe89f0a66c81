// Uses all that the backends' headers declare, and the documented part of the conformance kit. What
// needs a launcher, a trainer's group or a GPU is compiled and linked, but not run.
#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <future>
#include <map>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <utility>

#include <ATen/ops/arange.h>
#include <ATen/ops/ones.h>
#include <rankwise/conformance.hpp>
#include <rankwise/mpi.hpp>
#include <rankwise/nccl.hpp>
#include <rankwise/torch.hpp>
#include <torch/csrc/distributed/c10d/HashStore.hpp>

#include "checks.hpp"

namespace released {

using namespace rankwise;
using namespace std::chrono_literals;

// These three have external linkage, so that the linker must find all that they call.

std::vector<Group> groups_of_a_trainer(const c10::intrusive_ptr<c10d::ProcessGroup>& group,
                                       const c10::intrusive_ptr<c10d::Backend>& backend) {
  return {from_launcher(),
          from_launcher({.timeout = 1min}),
          from_torch(group),
          from_torch(group, {.timeout = 1min}),
          borrow_torch(group),
          borrow_torch(group, {.timeout = 1min}),
          borrow_torch(backend, c10::kCPU),
          borrow_torch(backend, c10::Device(c10::kCUDA, 0), {.timeout = 1min})};
}

std::vector<Group> groups_on_gpus(const Group& world, ncclComm_t communicator,
                                  cudaStream_t stream) {
  const ncclUniqueId id = share_nccl_id(world);
  return {from_nccl(communicator, stream),
          from_nccl(communicator, stream, {.timeout = 1min}),
          from_nccl_id(id, world.rank(), world.size(), stream),
          from_nccl_id(id, world.rank(), world.size(), stream, {.timeout = 1min}),
          borrow_nccl(communicator, stream, OnFailure::abort),
          borrow_nccl(communicator, stream, OnFailure::leave, {.timeout = 1min})};
}

View scores_on_a_gpu(const float* scores, cudaStream_t stream) {
  return device_view(scores, DType::float32, {3}, stream);
}

namespace {

struct Board {
  struct Sheet {
    std::vector<std::byte> bytes;
    int signatures = 0;
  };
  std::mutex mutex;
  std::condition_variable changed;
  std::map<std::pair<int, int>, Sheet> sheets;
};

class ThreadTransport final : public Transport {
 public:
  ThreadTransport(Board& board, int group, int rank, int size)
      : board_(board), group_(group), rank_(rank), size_(size) {}
  int rank() const override { return rank_; }
  int size() const override { return size_; }
  std::span<const std::byte> all_gather(std::span<const std::byte> mine,
                                        std::chrono::milliseconds timeout) override {
    std::unique_lock lock(board_.mutex);
    Board::Sheet& sheet = board_.sheets[{group_, exchange_++}];
    sheet.bytes.resize(mine.size() * static_cast<std::size_t>(size_));
    std::ranges::copy(mine, sheet.bytes.begin() + (std::ssize(mine) * rank_));
    ++sheet.signatures;
    board_.changed.notify_all();
    if (!board_.changed.wait_for(lock, timeout, [&] { return sheet.signatures == size_; })) {
      throw std::runtime_error("the deadline has passed");
    }
    return sheet.bytes;
  }

 private:
  Board& board_;
  int group_;
  int rank_;
  int size_;
  int exchange_ = 0;
};

}  // namespace

BOOST_AUTO_TEST_SUITE(released_backends)

BOOST_AUTO_TEST_CASE(a_group_from_a_store) {
  EXPECT(from_store(c10::make_intrusive<c10d::HashStore>(), 0, 1).size() == 1);
  const Group group = from_store(c10::make_intrusive<c10d::HashStore>(), 0, 1, {.timeout = 1min});
  EXPECT(group.options().timeout == 1min && group.gather("mine").rows.text(0) == "mine");
}

BOOST_AUTO_TEST_CASE(tensors_are_values) {
  for (const bool deferred : {true, false}) {
    defer_cpu_tensors(deferred);
    const at::Tensor ids = at::arange(3).flip(0);
    const at::Tensor loss = at::arange(6, at::kFloat).reshape({2, 3}).t();
    EXPECT((View(loss).transfer() != nullptr) == deferred);

    Evaluation evaluation(Group::solo(), {.size = 3});
    Batch batch = evaluation.batch(ids);
    batch.mean("loss", loss, {.mask = loss.gt(0), .by = ids});
    batch.collect("dense", loss.to(at::kBFloat16));
    batch.collect("ragged", std::vector{at::arange(2), at::arange(0), at::arange(1)});
    const EvaluationResult result = evaluation.finish();
    EXPECT(result.metrics["loss"] == 3 && result.metrics["loss/0"] == 3.5);
    const at::Tensor dense = to_tensor(stack(result.rows["dense"]));
    EXPECT(dense.scalar_type() == at::kBFloat16 && dense.equal(loss.flip(0).to(at::kBFloat16)));
    EXPECT(to_tensor(pad(result.rows["ragged"]).lengths).equal(to_tensor(Ints{1, 0, 2})));
    EXPECT(Group::solo().gather(ids).rows == Rows(Ints{2, 1, 0}));
  }
}

BOOST_AUTO_TEST_CASE(tensor_checks) {
  at::Tensor tokens = at::ones({2, 3});
  at::Tensor values = at::ones({2, 1});
  std::vector responses{at::ones({4}), at::ones({5})};
  std::vector rewards{at::ones({1}), at::ones({})};
  const Texts prompts(2);
  TensorCheck(Group::solo(), 2, c10::kCPU)
      .list("prompts", prompts)
      .field("tokens", tokens)
      .field("responses", responses)
      .scores("values", values)
      .scores("rewards", rewards)
      .run({.label = "step", .step = 1});
  EXPECT(tokens.dim() == 2 && values.dim() == 1 && rewards[0].dim() == 0);

  TensorCheck faulty(Group::solo(), 3, c10::Device("cpu"));
  faulty.field("tokens", tokens);
  EXPECT(raises<AgreedError>(ErrorCode::invalid_step, [&] { faulty.run(); }, {0}));
}

BOOST_AUTO_TEST_CASE(a_group_from_mpi) {
  MPI_Init(nullptr, nullptr);
  EXPECT(from_mpi(MPI_COMM_SELF).size() == 1);
  const Group group = from_mpi(MPI_COMM_WORLD, {.timeout = 1min});
  EXPECT(group.options().timeout == 1min && group.gather("mine").rows.text(0) == "mine");
  MPI_Finalize();
}

BOOST_AUTO_TEST_CASE(the_conformance_kit) {
  auto cases = conformance::load_cases(RANKWISE_CONFORMANCE_CASES);
  BOOST_REQUIRE(cases.size() > 3);
  cases.erase(cases.begin() + 3, cases.end());
  Board board;
  const auto run_rank = [&](int rank) {
    int groups = 0;
    const auto connect = [&](int size, const GroupOptions& options) {
      auto transport = std::make_unique<ThreadTransport>(board, groups++, rank, size);
      return rank < size ? std::optional(Group(std::move(transport), options)) : std::nullopt;
    };
    return conformance::run({"threads", rank, conformance::most_ranks, connect}, cases);
  };

  std::vector<std::future<conformance::Results>> ranks(conformance::most_ranks);
  int rank = 0;
  for (auto& results : ranks) results = std::async(std::launch::async, run_rank, rank++);
  for (auto& results : ranks) conformance::check(results.get());
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace released
