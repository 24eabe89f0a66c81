// Takes each run of write_snapshots.cpp to its end, at another world size.
#include <fstream>
#include <iterator>
#include <optional>

#include <rankwise/sim.hpp>

#include "checks.hpp"
#include "saved_runs.hpp"

namespace released {
namespace {

using namespace rankwise;

const Ints all{0, 1, 2, 3, 4, 5};
const Ints left{1, 4};

std::vector<std::byte> stored(const std::string& name, const std::string& language = "cpp") {
  std::ifstream file(RANKWISE_SNAPSHOTS "/" + language + '/' + name + ".bin", std::ios::binary);
  BOOST_REQUIRE_MESSAGE(file.is_open(), name);
  std::vector<std::byte> bytes;
  for (char byte = 0; file.get(byte);) bytes.push_back(static_cast<std::byte>(byte));
  return bytes;
}

// On three ranks, the last has nothing.
Ints share_of(const Group& group) { return group.rank() < 2 ? pick(left, {group.rank()}) : Ints{}; }

// From the specification's formulas. Roots are given to 20 digits, since they are rounded only
// once.
void check_verbs(const Report& report) {
  struct Expected {
    std::string verb;
    double plain;
    double first_key;
    double second_key;
    double skipping;
    std::optional<double> weighted{};
  };
  const std::vector<Expected> table{
      {"sum", 24, 7, 17, 14},
      {"total", 24, 7, 17, 14},
      {"mean", 4, 7.0 / 3, 17.0 / 3, 3.5, 3.5},
      {"min", 1, 1, 3, 1},
      {"max", 8, 4, 8, 6},
      {"count", 6, 3, 3, 4},
      {"ratio", 2, 7.0 / 4, 17.0 / 8, 14.0 / 8},
      {"var", 34.0 / 5, 7.0 / 3, 19.0 / 3, 13.0 / 3, 201.0 / 28},
      {"std", 2.6076809620810594858, 1.5275252316519466689, 2.5166114784235832324,
       2.0816659994661327353, 2.6792856190730074106},
      {"quantile", 2.25, 1.5, 4.5, 2.5},
      {"median", 3.5, 2, 6, 3.5},
      {"auroc", 5.0 / 9, 1, 0.5, 1, 0.8},
  };
  for (const Expected& expected : table) {
    const std::string& verb = expected.verb;
    BOOST_TEST_CONTEXT(verb) {
      EXPECT(report[verb] == expected.plain && report[verb + " by"] == expected.plain);
      EXPECT(report.keys(verb + " by") == Texts{"a", "é"});
      EXPECT(report[verb + " by/a"] == expected.first_key);
      EXPECT(report[verb + " by/é"] == expected.second_key);
      EXPECT(report[verb + " skip"] == expected.skipping);
      EXPECT(report.count(verb + " skip") == 4 && report.skipped(verb + " skip") == 2);
      if (expected.weighted) EXPECT(report[verb + " weighted"] == expected.weighted);
    }
  }
  EXPECT(report.confusion("classify").matrix() == Eigen::MatrixXd{{2, 1, 0}, {1, 2, 0}, {0, 0, 0}});
  EXPECT(report.confusion("classify by/a").support() == Eigen::Vector3d(1, 2, 0));
  EXPECT(report["classify by/é/accuracy"] == 2.0 / 3);
  EXPECT(report["classify weighted/accuracy"] == 5.0 / 6);
  EXPECT(report["auroc of classes"] == 5.0 / 9);
  EXPECT(report["integers"].integer() == (std::int64_t{1} << 62) + 3);
  EXPECT(report["cancelling"] == 5e-324);
}

bool holds(const View& row, const Array& expected) {
  if (row.dtype() != expected.dtype || row.shape() != expected.shape) return false;
  std::vector<std::byte> bytes(expected.bytes.size());
  if (!bytes.empty()) row.copy_to(bytes.data());
  return bytes == expected.bytes;
}

void check_fields(const Fields& fields, const std::string& discarded = "") {
  EXPECT(fields.size() ==
         array_fields().size() + text_fields().size() + (discarded.empty() ? 1 : 0));
  for (const auto& [name, arrays] : array_fields()) {
    if (name == discarded) continue;
    BOOST_CHECK_MESSAGE(std::ranges::equal(fields[name], arrays, holds), name);
  }
  for (const auto& [name, texts] : text_fields()) {
    BOOST_CHECK_MESSAGE(texts_of(fields[name]) == texts, name);
  }
  std::int64_t row = 0;
  for (const auto& bytes : byte_rows())
    EXPECT(std::ranges::equal(fields["bytes"].bytes(row++), bytes));
}

void check_little(const EvaluationResult& result) {
  EXPECT(result.ids.to_vector() == all && result.metrics["ids"].integer() == 15);
  EXPECT(stack(result.rows["id"]).to_vector<std::int64_t>() == all);
  EXPECT(texts_of(result.rows[R"(a["b"])"]) == Texts{"a", "b", "c", "d", "e", "f"});
}

void go_on(Evaluation& evaluation, const Ints& ids) {
  if (ids.empty()) return;
  Batch batch = evaluation.batch(ids);
  record_verbs(batch, ids);
  collect_fields(batch, ids);
}

Evaluation loaded(const Group& group, const std::vector<std::byte>& snapshot) {
  Evaluation evaluation(group, {.size = samples, .name = "größe"});
  evaluation.load(snapshot);
  return evaluation;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(released_snapshots)

BOOST_AUTO_TEST_CASE(metrics_go_on_and_are_saved_again) {
  const auto snapshot = stored("metrics");
  const auto again = simulate(3, [&](const Group& group) {
    Metrics metrics(group);
    if (group.rank() > 0) metrics.load(snapshot);
    if (group.rank() == 0) record_verbs(metrics, {1});
    return metrics.save();
  });
  Metrics metrics(Group::solo());
  metrics.load(again[0]);
  record_verbs(metrics, {4});
  const Report report = metrics.sync();
  check_verbs(report);
  EXPECT(report["tokens"].integer() == 220 && !report.contains("earlier"));
  const Report next = metrics.sync();
  EXPECT(next["total by/a"] == 7 && !next.contains("sum"));
}

BOOST_AUTO_TEST_CASE(totals_count_once) {
  const auto snapshot = stored("metrics_totals");
  const auto reports = simulate(3, [&](const Group& group) {
    Metrics metrics(group);
    metrics.load(snapshot);
    metrics.total("tokens", 1);
    metrics.total("replicated", 7, {.shard = 0});
    return metrics.sync();
  });
  EXPECT(reports[2].size() == 2 && reports[2]["tokens"] == 203 && reports[2]["replicated"] == 14);
}

BOOST_AUTO_TEST_CASE(an_evaluation_goes_on) {
  const auto snapshot = stored("evaluation");
  const auto results = simulate(3, [&](const Group& group) {
    Evaluation evaluation = loaded(group, snapshot);
    EXPECT(evaluation.resumed().to_vector() == Ints{0, 2, 3, 5});
    EXPECT(evaluation.remaining().to_vector() == left);
    go_on(evaluation, share_of(group));
    return evaluation.finish();
  });
  for (const EvaluationResult& result : results) {
    EXPECT(result.ids.to_vector() == all && result.coverage.repeats == 1);
    check_verbs(result.metrics);
    check_fields(result.rows);
  }
}

BOOST_AUTO_TEST_CASE(an_evaluation_is_saved_again_and_resumed_from_that) {
  Evaluation first = loaded(Group::solo(), loaded(Group::solo(), stored("evaluation")).save());
  go_on(first, {4});
  const auto again = first.save();
  const auto results = simulate(2, [&](const Group& group) {
    Evaluation evaluation(group, {.size = samples, .name = "größe"});
    if (group.rank() == 0) evaluation.load(again);
    if (group.rank() == 1) go_on(evaluation, {1});
    return evaluation.finish();
  });
  check_verbs(results[1].metrics);
  check_fields(results[1].rows);
}

BOOST_AUTO_TEST_CASE(discarding_a_field_leaves_those_whose_names_start_alike) {
  for (const char* name : {"a", R"(a["b"])", "x", "x@torch"}) {
    Evaluation evaluation = loaded(Group::solo(), stored("evaluation"));
    go_on(evaluation, left);
    evaluation.discard(name);
    check_fields(evaluation.finish().rows, name);
  }
}

BOOST_AUTO_TEST_CASE(the_snapshot_of_the_root_brings_the_rows) {
  const auto results = simulate(3, [&](const Group& group) {
    Evaluation evaluation(group, {.size = samples, .root = 0});
    evaluation.load(stored(group.rank() == 2 ? "root_1_on_1" : "root_1_on_0"));
    record_little(evaluation.batch(share_of(group)), share_of(group));
    return evaluation.finish();
  });
  check_little(results[0]);
  EXPECT(results[2].rows.empty());
}

BOOST_AUTO_TEST_CASE(the_snapshot_of_another_rank_finishes_once_its_fields_are_discarded) {
  Evaluation evaluation(Group::solo(), {.size = samples});
  evaluation.load(stored("root_1_on_0"));
  record_little(evaluation.batch(left), left);
  for (const char* name : {"id", R"(a["b"])"}) {
    BOOST_CHECK_EXCEPTION(evaluation.finish(), AgreedError, [](const Error& error) {
      return error.code() == ErrorCode::incomplete_field;
    });
    evaluation.discard(name);
  }
  const EvaluationResult result = evaluation.finish();
  EXPECT(result.metrics["ids"] == 15 && result.rows.empty());
}

BOOST_AUTO_TEST_CASE(a_sink_gets_only_the_rows_that_were_left) {
  std::vector<Chunk> chunks;
  const auto sink = [&](const Chunk& chunk) { chunks.push_back(chunk); };
  const auto results = simulate(3, [&](const Group& group) {
    Evaluation evaluation(group, {.size = samples, .root = 2, .sink = sink});
    evaluation.load(stored("sink"));
    record_little(evaluation.batch(share_of(group)), share_of(group));
    return evaluation.finish();
  });
  EXPECT(results[0].ids.to_vector() == all && results[0].metrics["ids"] == 15);
  BOOST_REQUIRE(chunks.size() == 1);
  EXPECT(chunks[0].ids.to_vector() == left);
  EXPECT(texts_of(chunks[0].rows[R"(a["b"])"]) == Texts{"b", "e"});
}

BOOST_AUTO_TEST_CASE(a_plan_goes_on_over_the_remaining_ids) {
  for (const auto& named : plans(3)) {
    const auto results = simulate(3, [&](const Group& group) {
      Evaluation evaluation(group, {.plan = named.second});
      evaluation.load(stored(named.first));
      const Ints remaining = named.first == "contiguous" ? Ints{0, 3, 4, 1} : Ints{3, 2, 4, 1};
      EXPECT(evaluation.remaining().to_vector() == remaining);
      for (const Ints& ids : evaluation.plan().value_or(named.second).batches(group.rank())) {
        record_little(evaluation.batch(), ids);
      }
      return evaluation.finish();
    });
    check_little(results[1]);
  }
}

BOOST_AUTO_TEST_CASE(parts_go_on_in_a_pass_of_unknown_size) {
  constexpr std::int64_t far = std::int64_t{1} << 40;
  Evaluation evaluation(Group::solo());
  evaluation.load(stored("parts"));
  record_parts(evaluation, 4);
  const EvaluationResult result = evaluation.finish();
  EXPECT(result.ids.to_vector() == Ints{3, 3, 4, 4, far, far});
  EXPECT(result.parts.to_vector() == Ints{0, 3, 0, 3, 0, 3});
  EXPECT(stack(result.rows["sum"]).to_vector<std::int64_t>() == Ints{3, 6, 4, 7, far, far + 3});
  EXPECT(result.metrics["parts"] == 9 && !result.coverage.complete.has_value());
}

BOOST_AUTO_TEST_CASE(fields_of_an_empty_batch_take_their_first_rows) {
  Evaluation evaluation(Group::solo(), {.size = samples});
  evaluation.load(stored("empty_batch"));
  record_little(evaluation.batch(all), all);
  check_little(evaluation.finish());
}

BOOST_AUTO_TEST_CASE(a_pass_from_python_goes_on) {
  Evaluation evaluation(Group::solo(), {.size = 3});
  evaluation.load(stored("evaluation_shared", "python"));
  Batch batch = evaluation.batch({1});
  batch.mean("loss", {1.0});
  batch.collect("text", Rows("new"));
  batch.collect("bytes", Rows(std::vector<std::byte>{}));
  batch.collect("tokens", Rows{{7}});
  const EvaluationResult result = evaluation.finish();
  EXPECT(result.metrics["loss"] == 2);
  EXPECT(texts_of(result.rows["text"]) == Texts{"größe", "new", ""});
  EXPECT(std::ranges::equal(result.rows["bytes"].bytes(2), std::vector(2, std::byte{255})));
  EXPECT(result.rows["tokens"] == Rows{{0, 1}, {7}, {0, 1, 2}});
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace released
