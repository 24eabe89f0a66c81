// The topic pages' code that needs no LibTorch. test_docs.py checks that they show these lines.
#include <cstdio>
#include <sstream>
#include <string>

#include "support/checks.hpp"

namespace rankwise::test {
namespace {

using Texts = std::vector<std::string>;

struct LoadedBatch {
  Ids ids;
  Texts completions;
};

}  // namespace

BOOST_AUTO_TEST_SUITE(docs_topics)

BOOST_AUTO_TEST_CASE(a_raw_buffer_and_printing_a_report) {
  Metrics metrics(Group::solo());
  const std::vector<float> buffer{1, 2, 6, 50, 50, 50};
  const float* pointer = buffer.data();
  const std::int64_t batch_size = 2;
  const std::int64_t sequence_length = 3;

  const rankwise::View losses(pointer, rankwise::DType::float32, {batch_size, sequence_length});
  metrics.mean("loss", losses, {.mask = rankwise::View{1, 0}, .nan = rankwise::Nan::skip});

  const Report report = metrics.sync();
  for (const auto& [name, value] : report) {
    std::printf("%s %g\n", name.c_str(), static_cast<double>(value));
  }

  BOOST_TEST(report["loss"] == 3.0);
}

BOOST_AUTO_TEST_CASE(classification) {
  Metrics metrics(Group::solo());
  const Ids predictions{0, 1, 1, 4};
  const Ids labels{0, 1, 0, -100};
  const Eigen::MatrixXd scores = Eigen::MatrixXd::Identity(4, 10);

  metrics.classify("digit", predictions, labels, 10, {.ignore = -100});
  metrics.auroc("digit_auroc", scores, labels, {.ignore = -100});

  const rankwise::Report report = metrics.sync();
  const double f1 = report["digit/f1_macro"];
  const Eigen::MatrixXd matrix = report.confusion("digit").matrix();  // (label, prediction)

  BOOST_TEST(f1 == 2.0 / 3);
  BOOST_TEST(matrix(0, 1) == 1);
  BOOST_TEST(report["digit_auroc"] == 0.875);
}

BOOST_AUTO_TEST_CASE(several_labels) {
  Metrics metrics(Group::solo());
  const Eigen::ArrayXXd scores{{0.9, 0.2}, {0.7, 0.8}, {0.1, 0.4}};
  const Eigen::ArrayXXi tags{{1, 0}, {0, 1}, {1, 0}};

  metrics.classify("tags", scores > 0.5, tags, 2, {.multilabel = true});
  metrics.average_precision("map", scores, tags, {.average = rankwise::Average::macro});

  const rankwise::Report report = metrics.sync();
  const Eigen::VectorXd iou_by_label = report.confusion("tags").iou();

  BOOST_TEST(iou_by_label(0) == 1.0 / 3);
  BOOST_TEST(report["tags/f1_macro"] == 0.75);
  BOOST_TEST(report["map"] == (((1 + (2.0 / 3)) / 2) + 1) / 2);
  // Python has no such option on auroc.
  check_throws([&] { metrics.auroc("x", scores, tags, {.multilabel = true}); },
               ErrorCode::invalid_argument);
}

BOOST_AUTO_TEST_CASE(arrays) {
  Metrics metrics(Group::solo());
  const Eigen::MatrixXd gates = Eigen::MatrixXd::Identity(2, 4);
  const Ids lengths{3, 8, 8, 20};
  const Ids token_loss{1, 2, 3, 6};
  const View losses(token_loss.data(), DType::int64, {2, 2});

  metrics.mean("load", gates, {.shape = {4}});
  metrics.histogram("length", lengths, {0, 4, 8});
  const rankwise::Keys roles({"user", "model", "model", "model"}, rankwise::Shape{2, 2});
  metrics.mean("loss", losses, {.by = roles});

  const rankwise::Report report = metrics.sync();
  const std::vector<double> load = report.array("load").to_vector<double>();
  const std::vector<std::int64_t> counts = report.array("length").to_vector<std::int64_t>();

  CHECK_SAME(load, std::vector{0.5, 0.5, 0.0, 0.0});
  CHECK_SAME(counts, Ids{1, 2});
  BOOST_TEST(report["loss/user"] == 1.0);
  check_throws([] { Keys({"a"}, Shape{2, 2}); }, ErrorCode::invalid_shape, {"[2, 2]", "1 text"});
}

BOOST_AUTO_TEST_CASE(keys) {
  Metrics metrics(Group::solo());
  const Ids correct{1, 0, 1};
  const Texts languages{"en", "en", "de"};
  std::ostringstream log;

  metrics.mean("correct", correct, {.by = languages});

  const rankwise::Report report = metrics.sync();  // "correct", "correct/de", "correct/en"
  for (const std::string& language : report.keys("correct")) {
    const std::string name = "correct/" + language;
    if (report.contains(name)) log << language << ' ' << report[name] << '\n';
  }

  BOOST_TEST(log.str() == "de 1\nen 0.5\n");
}

BOOST_AUTO_TEST_CASE(what_a_step_needs) {
  simulate(2, [](const Group& group) {
    const Doubles rewards = group.rank() == 0 ? Doubles{1, 1} : Doubles{1, 5};
    const Ids prompt_ids{7, 7};
    const std::vector<View> micro_batch_masks{View{1, 1, 0}, View{1}};
    Doubles advantages(2);

    const rankwise::Moments prompt =
        rankwise::moments_by_key(group, rewards, prompt_ids, {.rows_per_key = 4});
    for (std::size_t row = 0; row < rewards.size(); ++row) {
      advantages[row] = (rewards[row] - prompt.mean[row]) / (prompt.std[row] + 1e-4);
    }
    const rankwise::View whitened = rankwise::whiten(group, advantages);
    const std::int64_t tokens = rankwise::count_tokens(group, micro_batch_masks);

    BOOST_TEST(advantages[0] == -1 / 2.0001);
    BOOST_TEST(whitened[0].item<double>() == -0.5, boost::test_tools::tolerance(1e-6));
    BOOST_TEST(tokens == 6);
  });
}

BOOST_AUTO_TEST_CASE(replicas) {
  simulate(8, [](const Group& group) {
    const int context_size = 2;
    const int data_rank = group.rank() / 4;
    const int context_rank = group.rank() / 2 % 2;
    const int batch_size = 1;
    const Ids mask{1, 1, 0};

    rankwise::Metrics metrics(group, {.shard = data_rank});
    metrics.total("samples", batch_size);
    metrics.total("tokens", mask, {.shard = (data_rank * context_size) + context_rank});

    const Report report = metrics.sync();
    BOOST_TEST(report["samples"].integer() == 2);
    BOOST_TEST(report["tokens"].integer() == 8);
  });
}

BOOST_AUTO_TEST_CASE(a_stream) {
  std::ostringstream file;
  simulate(2, [&](const Group& group) {
    std::vector<LoadedBatch> loader{{{1}, {"b"}}, {{2}, {"c"}}};
    if (group.rank() == 0) loader = {{{0}, {"a"}}};

    const auto write = [&](const rankwise::Chunk& chunk) {
      for (std::int64_t row = 0; row < chunk.ids.size(); ++row) {
        file << chunk.ids[row] << '\t' << chunk.rows["text"].text(row) << '\n';
      }
    };
    rankwise::Evaluation evaluation(group, {.root = 0, .sink = write});
    for (const auto& batch : loader) {
      evaluation.batch(batch.ids).collect("text", batch.completions);
      evaluation.flush();
    }
    const rankwise::EvaluationResult result = evaluation.finish();

    BOOST_TEST(result.coverage.samples == 3);
  });
  BOOST_TEST(file.str() == "0\ta\n1\tb\n2\tc\n");
}

BOOST_AUTO_TEST_CASE(resuming) {
  const Group group = Group::solo();
  const std::int64_t dataset_size = 6;
  const auto resume = [&](const std::vector<std::byte>& snapshot) {
    rankwise::Evaluation evaluation(group, {.size = dataset_size});
    evaluation.load(snapshot);
    const std::vector<std::int64_t> ids = evaluation.remaining().to_vector();  // shard these anew
    CHECK_SAME(ids, Ids{3, 4, 5});
  };
  Evaluation evaluation(group, {.size = dataset_size});
  evaluation.batch({0, 2, 1});
  const std::vector<std::byte> snapshot = evaluation.save();  // write it to the checkpoint
  resume(snapshot);
}

BOOST_AUTO_TEST_CASE(going_on_without_a_rank) {
  const std::int64_t dataset_size = 2;
  simulate(2, [&](const Group& group) {
    Evaluation evaluation(group, {.size = dataset_size});
    evaluation.batch({group.rank()}).sum("x", {1});
    if (group.rank() == 1) return;
    BOOST_CHECK_THROW(evaluation.finish(), TransportError);
    const Group survivors = Group::solo();

    rankwise::Evaluation resumed(survivors, {.size = dataset_size});
    resumed.load(evaluation.save(survivors));
    const std::vector<std::int64_t> lost = resumed.remaining().to_vector();

    CHECK_SAME(lost, Ids{1});
  });
}

BOOST_AUTO_TEST_CASE(drivers) {
  rankwise::Metrics worker(rankwise::Group::solo());
  worker.mean("reward", {1.0, 0.0, 0.5});
  const std::vector<std::byte> state = worker.take();

  rankwise::Metrics driver(rankwise::Group::solo());
  const bool counts = driver.absorb(state, {.key = "task 17"});

  BOOST_TEST(counts);
  BOOST_TEST(!driver.absorb(state, {.key = "task 17"}));
  BOOST_TEST(driver.sync().count("reward") == 3);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
