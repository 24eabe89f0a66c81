// The code in the README and the topic pages, run as each of three processes. test_docs.py checks
// that the pages show these very lines.
#include <iostream>
#include <sstream>
#include <string>

#include <ATen/TensorOperators.h>

#include "rankwise/torch.hpp"

#include "support/checks.hpp"

namespace {

using rankwise::test::Ids;

struct LoadedBatch {
  Ids ids;
  at::Tensor token_loss;
  at::Tensor labels;
  std::vector<std::string> completions;
};

// Sample i has one real token, whose loss is i.
LoadedBatch load(const Ids& ids) {
  const at::Tensor column = rankwise::to_tensor(ids).view({-1, 1});
  LoadedBatch batch{ids,
                    column * rankwise::to_tensor({1.0, 1e9}),
                    column * 0 + rankwise::to_tensor({7, -100}),
                    {}};
  for (const std::int64_t id : ids) batch.completions.push_back("text " + std::to_string(id));
  return batch;
}

struct Launched {
  rankwise::Group group = rankwise::from_launcher();
  std::int64_t step = 1;
};

}  // namespace

BOOST_AUTO_TEST_SUITE(docs_examples)

BOOST_AUTO_TEST_CASE(readme) {
  const std::int64_t dataset_size = 109;
  std::vector<LoadedBatch> loader;
  const auto sampler = rankwise::Plan::distributed_sampler(dataset_size, {12, 3});
  for (const Ids& ids : sampler.batches(Launched().group.rank())) loader.push_back(load(ids));

  const rankwise::Group group = rankwise::from_launcher();  // under torchrun --no-python
  rankwise::Evaluation evaluation(group, {.size = dataset_size});

  for (const auto& batch : loader) {
    rankwise::Batch rows = evaluation.batch(batch.ids);
    rows.mean("loss", batch.token_loss, {.mask = batch.labels != -100});
    rows.collect("text", batch.completions);
  }

  const auto result = evaluation.finish();  // the same on every rank
  if (group.rank() == 0) std::cout << result.metrics << ' ' << result.rows["text"].text(0) << '\n';

  BOOST_TEST(result.metrics["loss"] == 54.0);
  BOOST_TEST(result.rows["text"].text(108) == "text 108");
}

BOOST_FIXTURE_TEST_CASE(records_and_objects, Launched) {
  const rankwise::Rows tokens{{group.rank(), 7}};
  const std::vector<std::string> texts{"rank " + std::to_string(group.rank())};

  const auto mine = rankwise::Rows::records({{"tokens", tokens}, {"text", texts}});
  const rankwise::Rows all = group.gather(mine).rows;
  const std::string_view first = all.column("text").text(0);

  BOOST_TEST(first == "rank 0");
  CHECK_SAME(all.column("tokens")[2].to_vector<int>(), std::vector{2, 7});

  rankwise::Rows answers;
  answers.push_object({"42"});
  answers.push_object({});  // no answer
  const bool answered = std::holds_alternative<std::string>(answers.object(1).value);

  BOOST_TEST(!answered);
  BOOST_TEST(std::get<std::string>(answers.object(0).value) == "42");
}

BOOST_FIXTURE_TEST_CASE(groups, Launched) {
  const Ids lengths(static_cast<std::size_t>(group.rank()), 4);
  const std::string run_name = "run " + std::to_string(group.rank());
  const bool out_of_time = group.rank() == 2;

  const rankwise::Gathered all = group.gather(lengths);  // all.rows in rank order, and all.counts
  const rankwise::Rows name = group.broadcast(run_name, {.root = 0});
  const bool stop = group.any(out_of_time, {.label = "stop", .step = step});

  CHECK_SAME(all.counts, Ids{0, 1, 2});
  BOOST_TEST(name.text(0) == "run 0");
  BOOST_TEST(stop);
}

BOOST_FIXTURE_TEST_CASE(logging, Launched) {
  const auto [ids, token_loss, labels, completions] = load({group.rank()});
  const std::vector rewards{0.5, rankwise::test::not_a_number};
  std::ostringstream log;

  rankwise::Metrics metrics(group);
  metrics.mean("loss", token_loss, {.mask = labels != -100});
  metrics.mean("reward", rewards, {.nan = rankwise::Nan::skip});
  metrics.total("tokens", labels != -100);

  const rankwise::Report report = metrics.sync({.step = step});
  if (group.rank() == 0) log << report << '\n';
  const double loss = report["loss"];

  BOOST_TEST(loss == 1);
  BOOST_TEST(log.str() == (group.rank() == 0 ? "loss=1 reward=0.5 tokens=3\n" : ""));
}

BOOST_FIXTURE_TEST_CASE(plans, Launched) {
  const auto score = [](const Ids& ids) { return ids; };

  const auto plan = rankwise::Plan::batch_shard(109, {.batch_size = 12, .world_size = 3});
  rankwise::Evaluation evaluation(group, {.plan = plan});
  for (const std::vector<std::int64_t>& ids : plan.batches(group.rank())) {
    evaluation.batch().mean("score", score(ids));
  }
  const rankwise::EvaluationResult result = evaluation.finish();

  BOOST_TEST(result.metrics["score"] == 54.0);
}

BOOST_AUTO_TEST_CASE(padding) {
  const rankwise::Rows tokens{{5, 6}, {7, 8, 9}};
  const auto padded = rankwise::pad(tokens, {.side = rankwise::Side::left, .fill = -1});
  // padded.values is [[-1, 5, 6], [7, 8, 9]]. It also has .mask and .lengths.
  const rankwise::Rows again = rankwise::unpad(padded);

  CHECK_SAME(padded.values.to_vector<int>(), std::vector{-1, 5, 6, 7, 8, 9});
  BOOST_TEST((again == tokens));
}

BOOST_FIXTURE_TEST_CASE(guarding, Launched) {
  rankwise::Metrics metrics(group);
  rankwise::Report report;
  const auto compute_rewards = [this] { return group.rank(); };

  group.guard([&] {
    metrics.mean("reward", compute_rewards());
    report = metrics.sync();
  });

  BOOST_TEST(report["reward"] == 1.0);
}

BOOST_AUTO_TEST_CASE(simulating) {
  const std::vector<double> means = rankwise::simulate(3, [](const rankwise::Group& group) {
    rankwise::Metrics metrics(group);
    metrics.mean("rank", group.rank());
    return static_cast<double>(metrics.sync()["rank"]);
  });

  const auto program = [](const rankwise::Group& group) -> rankwise::Task<bool> {
    co_return co_await group.async_any(group.rank() == 7);
  };
  const rankwise::sim::Fault death{.kind = rankwise::sim::Fault::Kind::die, .rank = 5};
  const auto run = rankwise::sim::run(1024, program, {.faults = {death}});
  // run.trace.deadlock: rank 5 (died) will never join any on ranks 0 to 4, 6 to 1023

  CHECK_SAME(means, std::vector(3, 1.0));
  BOOST_TEST(to_string(run.trace.deadlock.value_or(rankwise::sim::Deadlock())) ==
             "deadlock: rank 5 (died) will never join any on ranks 0 to 4, 6 to 1023");
}

BOOST_AUTO_TEST_SUITE_END()
