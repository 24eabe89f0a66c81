// Runs as each of three real processes, under torchrun.
#include <atomic>
#include <string>

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/ones.h>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

#include "rankwise/torch.hpp"

#include "support/checks.hpp"

namespace rankwise::test {
namespace {

constexpr std::chrono::seconds timeout(60);

// A process group as a trainer would have it.
struct Trainer {
  Group launched = from_launcher({.timeout = timeout});
  int rank = launched.rank();
  c10::intrusive_ptr<c10d::Backend> backend;
  c10::intrusive_ptr<c10d::ProcessGroup> process_group;

  Trainer() {
    const auto store = c10::make_intrusive<c10d::PrefixStore>(
        boost::unit_test::framework::current_test_case().p_name, launcher_store(timeout));
    backend = connect_gloo(store, rank, 3, timeout);
    process_group = c10::make_intrusive<c10d::ProcessGroup>(store, rank, 3);
    // In the order that PyTorch itself lists them for Gloo.
    for (const c10::DeviceType device : {at::kCUDA, at::kCPU}) {
      process_group->setBackend(device, c10d::ProcessGroup::GLOO, backend);
    }
  }
};

// Counts the requests of all its clones.
class CountingStore final : public c10d::PrefixStore {
 public:
  CountingStore(c10::intrusive_ptr<c10d::Store> store, std::atomic<int>& requests)
      : PrefixStore("", std::move(store)), requests_(requests) {}

  c10::intrusive_ptr<Store> clone() override {
    return c10::make_intrusive<CountingStore>(store_->clone(), requests_);
  }
  void set(const std::string& key, const std::vector<std::uint8_t>& value) override {
    ++requests_;
    PrefixStore::set(key, value);
  }
  bool check(const std::vector<std::string>& keys) override {
    ++requests_;
    return PrefixStore::check(keys);
  }

 private:
  std::atomic<int>& requests_;
};

void check_evaluation(const Group& group) {
  const Plan loader = Plan::batch_shard(109, {.batch_size = 12, .world_size = 3});
  Evaluation evaluation(group, {.size = 109});
  for (const Ids& batch : loader.batches(group.rank())) {
    const at::Tensor ids = to_tensor(batch);
    const at::Tensor pairs = (ids.to(at::kFloat).requires_grad_() * at::arange(2).view({2, 1})).t();
    Batch rows = evaluation.batch(ids);
    rows.mean("id", pairs.select(1, 1));
    rows.collect("pair", pairs);
  }
  const EvaluationResult result = evaluation.finish();
  BOOST_TEST(result.metrics["id"] == 54.0);
  BOOST_TEST(result.coverage.repeats == 35);
  BOOST_TEST(to_tensor(stack(result.rows["pair"]))
                 .equal(at::arange(109, at::kFloat).view({109, 1}) * at::arange(2)));
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(gloo, Trainer)

BOOST_AUTO_TEST_CASE(every_kind_of_group_evaluates_exactly) {
  BOOST_TEST_REQUIRE(launched.size() == 3);
  check_evaluation(launched);
  check_evaluation(from_torch(process_group));
  check_evaluation(borrow_torch(process_group));
  check_evaluation(borrow_torch(backend, at::kCPU));
}

BOOST_AUTO_TEST_CASE(a_private_group_never_pairs_with_the_trainers_collectives) {
  const Group group = from_torch(process_group);
  std::vector<at::Tensor> gradients{at::ones({4})};
  // The ranks start the two in different orders.
  auto all_reduce = rank == 0 ? backend->allreduce(gradients) : nullptr;
  BOOST_TEST(group.all(true));
  if (rank != 0) all_reduce = backend->allreduce(gradients);
  all_reduce->wait();
  BOOST_TEST(gradients[0].equal(at::ones({4}) * 3));
}

BOOST_AUTO_TEST_CASE(a_started_sync_ends_while_the_trainer_waits_in_a_collective) {
  Metrics metrics(from_torch(process_group));
  metrics.sum("x", 1 << rank);
  const PendingReport pending = metrics.start_sync();
  // Rank 0 joins the all-reduce only once it has the report, and the others do not ask for theirs.
  if (rank == 0) BOOST_TEST(pending.result()["x"] == 7.0);
  std::vector<at::Tensor> gradients{at::ones({4})};
  backend->allreduce(gradients)->wait();
  BOOST_TEST(pending.result()["x"] == 7.0);
}

BOOST_AUTO_TEST_CASE(ranks_that_disagree_get_an_error_where_gloo_would_abort) {
  const auto mismatch = [&] {
    if (rank == 1) launched.gather(at::arange(100'000));
    if (rank != 1) launched.any(true);
  };
  check_throws<AgreedError>(mismatch, ErrorCode::call_mismatch,
                            {"any on ranks 0, 2; gather on rank 1"});
  BOOST_TEST(launched.all(true));
}

BOOST_AUTO_TEST_CASE(unequal_payloads_of_several_slices_arrive_whole) {
  const auto of_rank = [](int sender) { return at::arange(sender * 900'000) + sender; };
  const Gathered all = launched.gather(std::vector{of_rank(rank)});
  for (int sender = 0; sender < 3; ++sender)
    BOOST_TEST(to_tensor(all.rows[sender]).equal(of_rank(sender)));
}

BOOST_AUTO_TEST_CASE(memory_from_a_call_under_inference_mode_serves_later_calls) {
  {
    const c10::InferenceMode inference;
    BOOST_TEST(launched.gather(at::arange(1000)).rows.size() == 3000);
  }
  BOOST_TEST(launched.gather(at::arange(500)).rows.size() == 1500);
}

BOOST_AUTO_TEST_CASE(a_refused_timeout_on_one_rank_does_not_part_it_from_the_others) {
  if (rank == 1) {
    check_throws([&] { borrow_torch(process_group, {.timeout = {}}); },
                 ErrorCode::invalid_argument);
  }
  BOOST_TEST(from_torch(process_group, {.timeout = timeout}).all(true));
}

BOOST_AUTO_TEST_CASE(a_missed_deadline_names_the_rank_and_spares_the_trainers_group) {
  const Group group = from_torch(process_group, {.timeout = std::chrono::seconds(2)});
  if (rank != 1) {
    const auto error =
        check_throws<TransportError>([&] { group.any(true); }, ErrorCode::rank_absent, {"rank 1"});
    CHECK_SAME(error.ranks(), Ranks{1});
    BOOST_TEST(group.closed());
  }
  BOOST_TEST(borrow_torch(process_group).all(true));
}

BOOST_AUTO_TEST_CASE(healthy_exchanges_do_not_go_through_the_store) {
  std::atomic<int> requests = 0;
  const Group group =
      from_store(c10::make_intrusive<CountingStore>(process_group->getStore(), requests), rank, 3);
  BOOST_TEST(requests.exchange(0) > 0);
  for (int step = 0; step < 300; ++step) group.any(true);
  // A rank that waits for long leaves a mark, as a few may on a busy machine.
  BOOST_TEST(requests < 30);
}

BOOST_AUTO_TEST_CASE(what_is_missing_is_named) {
  check_throws([] { from_torch(nullptr); }, ErrorCode::invalid_argument, {"null"});
  check_throws([&] { from_store(process_group->getStore(), 3, 3); }, ErrorCode::invalid_argument,
               {"rank 3 of 3"});
  check_throws([] { borrow_torch(c10::make_intrusive<c10d::ProcessGroup>(0, 1)); },
               ErrorCode::invalid_argument, {"no backend"});
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
