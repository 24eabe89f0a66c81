// The training loops of training.md and metrics.md, on simulated ranks. test_docs.py checks that
// the pages show these lines.
#include <deque>
#include <optional>

#include <ATen/TensorOperators.h>
#include <ATen/ops/ones.h>

#include "rankwise/torch.hpp"

#include "support/checks.hpp"

using rankwise::test::Doubles;
using rankwise::test::Ids;

BOOST_AUTO_TEST_SUITE(docs_training)

BOOST_AUTO_TEST_CASE(logging_in_the_background) {
  rankwise::simulate(2, [](const rankwise::Group& group) {
    const std::int64_t steps = 3;
    rankwise::Metrics metrics(group);
    const auto train_step = [&](std::int64_t step) { return step + group.rank(); };
    Doubles logged;
    const auto log = [&](const rankwise::Report& report) { logged.push_back(report["loss"]); };

    std::optional<rankwise::PendingReport> pending;
    for (std::int64_t step = 0; step < steps; ++step) {
      metrics.mean("loss", train_step(step));
      if (pending) log(pending->result());  // of the step before
      pending = metrics.start_sync({.step = step});
    }
    if (pending) log(pending->result());

    CHECK_SAME(logged, Doubles{0.5, 1.5, 2.5});
  });
}

BOOST_AUTO_TEST_CASE(step_checks) {
  rankwise::simulate(2, [](const rankwise::Group& group) {
    const std::int64_t batch_size = 2;
    const std::int64_t step = 1;
    const at::Device device = at::kCPU;
    const std::vector<std::string> prompts{"a", "b"};
    std::vector<at::Tensor> responses{at::ones({3}), at::ones({5})};
    std::vector<at::Tensor> rewards{at::ones({1}), at::ones({})};

    rankwise::TensorCheck(group, batch_size, device)
        .list("prompts", prompts)
        .field("responses", responses)
        .scores("rewards", rewards)
        .run({.step = step});

    BOOST_TEST(rewards[0].dim() == 0);

    // The message on the page.
    if (group.rank() == 1) rewards[1] = at::ones({1, 1});
    rankwise::test::check_throws<rankwise::AgreedError>(
        [&] { rankwise::TensorCheck(group, 2, device).scores("rewards", rewards).run(); },
        rankwise::ErrorCode::invalid_step,
        {R"("rewards"[1] (expected shape [] or [1], got [1, 1]) on rank 1)"});
  });
}

BOOST_AUTO_TEST_CASE(lockstep) {
  rankwise::simulate(2, [](const rankwise::Group& group) {
    std::deque<double> batches(group.rank() == 0 ? 5 : 3, 1.0);
    const double any_batch = 1000;
    rankwise::Metrics metrics(group);
    const auto train_step = [&](double batch, bool counts) {
      metrics.sum("seen", batch, {.mask = counts});
      group.all(true);
    };

    rankwise::Lockstep loop(group);
    while (loop.next(!batches.empty())) {
      if (loop.filler()) {
        train_step(any_batch, /*counts=*/false);
      } else {
        train_step(batches.front(), /*counts=*/true);
        batches.pop_front();
      }
    }

    BOOST_TEST(metrics.sync()["seen"] == 8.0);
  });
}

BOOST_AUTO_TEST_CASE(early_stopping) {
  const Doubles losses{3, 2, 1.995, 2.5, 2, 0};
  std::size_t epochs = 0;
  Ids saved;
  const auto train_epoch = [&] { ++epochs; };
  const auto save_checkpoint = [&] { saved.push_back(static_cast<std::int64_t>(epochs)); };
  const auto evaluate = [&] {
    rankwise::Metrics metrics(rankwise::Group::solo());
    metrics.mean("loss", losses.at(epochs - 1));
    return metrics.sync();
  };

  rankwise::EarlyStopping stopping("loss", {.patience = 3, .min_change = 0.01});
  while (!stopping.should_stop()) {
    train_epoch();
    if (stopping.update(evaluate())) save_checkpoint();
  }

  BOOST_TEST(epochs == 5U);
  CHECK_SAME(saved, Ids{1, 2});
}

BOOST_AUTO_TEST_SUITE_END()
