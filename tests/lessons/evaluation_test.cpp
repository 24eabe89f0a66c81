// The figures for 109 samples are those of torch, accelerate and Trainer on Gloo.
#include "lessons/evaluation.hpp"

#include <algorithm>

#include "answers.hpp"
#include "stage/numbers.hpp"

namespace lessons {
namespace {

using rankwise::ErrorCode;
using rankwise::test::check_throws;
using Numbers = std::vector<int>;
using Texts = std::vector<std::string>;

Answer answer_of(Recipe recipe, const Loading& loading, int samples = 109) {
  return try_recipe({index_scores(samples), loading}, recipe).answer;
}

Numbers ids_of(const Strip& strip, std::optional<Mark> mark = {}) {
  Numbers ids;
  for (const Cell& cell : strip.cells) {
    if (cell.mark == mark.value_or(cell.mark)) ids.push_back(cell.id);
  }
  return ids;
}

int length_of(const Strip& strip) {
  int length = strip.skipped;
  for (const Cell& cell : strip.cells) length += 1 + cell.skipped;
  return length;
}

constexpr Loading torch{Sampler::torch};
constexpr Loading accelerate{Sampler::accelerate};
constexpr Loading unpadded{Sampler::unpadded};

}  // namespace

BOOST_AUTO_TEST_SUITE(lesson_evaluation)

BOOST_AUTO_TEST_CASE(the_usual_recipes_give_what_the_real_libraries_give) {
  check_answer(answer_of(Recipe::gather_at_end, torch), Verdict::wrong, "53.036", "111 rows");
  check_answer(answer_of(Recipe::gather_each_step, accelerate), Verdict::wrong, "45.007",
               "144 rows: 35 repeated");
  check_answer(answer_of(Recipe::for_metrics_once, accelerate), Verdict::wrong, "0",
               "1 row: 108 lost");
  check_answer(answer_of(Recipe::trainer_loss, accelerate), Verdict::wrong, "53.134", "109 rows");
  check_answer(answer_of(Recipe::for_metrics_each_step, accelerate), Verdict::right, "54",
               "109 rows");
  check_answer(answer_of(Recipe::gather_at_end, {.drop_last = true}), Verdict::wrong, "53.5",
               "108 rows");
  check_answer(answer_of(Recipe::trainer_loss, {Sampler::accelerate, 12, 1}), Verdict::right, "54");
  check_answer(answer_of(Recipe::sum_and_count, unpadded), Verdict::right, "54");
}

BOOST_AUTO_TEST_CASE(small_cases_worked_out_independently) {
  // torch deals 7 samples as 0 3 6 | 1 4 0 | 2 5 1.
  const Loading pairs{.batch_size = 2};
  check_answer(answer_of(Recipe::rank_0, pairs, 7), Verdict::misordered, "3", "3 rows: 4 lost");
  check_answer(answer_of(Recipe::gather_and_cut, pairs, 7), Verdict::wrong, "2.2857",
               "1 repeated, 1 lost");
  // ((1.5 + 6) / 2 + (2.5 + 0) / 2 + (3.5 + 1) / 2) / 3
  check_answer(answer_of(Recipe::mean_of_means, pairs, 7), Verdict::wrong, "2.4167", "1 skewed");
  check_answer(answer_of(Recipe::gather_at_end, pairs, 6), Verdict::misordered, "2.5",
               "4 misplaced");
  check_answer(answer_of(Recipe::gather_at_end, unpadded), Verdict::undefined, "Undefined");
  check_answer(answer_of(Recipe::gather_each_step, unpadded), Verdict::hang, "Hangs",
               "ranks 1, 2 (ended)");
}

BOOST_AUTO_TEST_CASE(every_recipe_survives_every_small_setting_and_rankwise_is_right) {
  for (int bits = 0; bits < 12; ++bits) {
    for (const int samples : {1, 2, 7, 12}) {
      for (const int world : {1, 3, 9}) {
        const Loading loading{static_cast<Sampler>(bits / 4), 2, world, bits % 2 == 1,
                              bits % 4 >= 2};
        for (int index = 0; index < static_cast<int>(Recipe::rankwise); ++index) {
          const auto recipe = static_cast<Recipe>(index);
          const Dataset dataset(index_scores(samples), loading_for(recipe, loading));
          const EvaluationLesson lesson = evaluation_lesson(dataset, recipe);
          BOOST_TEST(length_of(lesson.usual.dataset) == samples);
          if (loading.drop_last) continue;
          check_answer(lesson.comparison.rankwise.answer, Verdict::right,
                       briefly((samples - 1) / 2.0));
          BOOST_TEST(length_of(lesson.rankwise.result) == samples);
        }
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(the_shuffle_is_torchs) {
  CHECK_SAME(torch_shuffle(7), rankwise::test::Ids{4, 0, 5, 3, 2, 6, 1});
}

BOOST_AUTO_TEST_CASE(cells_are_marked_and_lead_back_to_their_slots) {
  const EvaluationLesson lesson =
      evaluation_lesson({index_scores(7), {.batch_size = 2}}, Recipe::gather_and_cut);
  const Flow& flow = lesson.usual;
  CHECK_SAME(ids_of(flow.result), Numbers{0, 3, 6, 1, 4, 0, 2});
  CHECK_SAME(ids_of(flow.result, Mark::misplaced), Numbers{3, 6, 1, 2});
  CHECK_SAME(ids_of(flow.dataset, Mark::lost), Numbers{5});
  const Cell& filler = flow.shards.at(1).steps.at(1).batch.cells.at(0);
  const Cell& repeat = flow.result.cells.at(5);
  BOOST_TEST((filler.mark == Mark::filler && repeat.mark == Mark::repeated));
  BOOST_TEST(repeat.slot == filler.slot);
  BOOST_TEST(repeat.at > filler.at);
  CHECK_SAME(ids_of(lesson.rankwise.result, Mark::plain), Numbers{0, 1, 2, 3, 4, 5, 6});
}

BOOST_AUTO_TEST_CASE(a_large_job_runs_in_full_and_is_drawn_folded) {
  const Dataset dataset(index_scores(100'000), {Sampler::accelerate, 12, 64});
  const EvaluationLesson lesson = evaluation_lesson(dataset, Recipe::gather_each_step);
  // 131 steps of 768 slots.
  check_answer(lesson.comparison.usual.answer, Verdict::wrong, "49699.174",
               "100,608 rows: 608 repeated");
  check_answer(lesson.comparison.rankwise.answer, Verdict::right, "49999.5", "100,000 rows");
  BOOST_TEST(length_of(lesson.usual.result) == 100'608);
  BOOST_TEST(lesson.usual.result.cells.size() < 300U);
  // Rank 13 has the last 4 real samples, and then the first filler.
  const auto edge = std::ranges::find(lesson.usual.shards, 13, &Shard::rank);
  BOOST_TEST_REQUIRE((edge != lesson.usual.shards.end()));
  CHECK_SAME(ids_of(edge->steps.back().batch, Mark::plain),
             Numbers{99'996, 99'997, 99'998, 99'999});
}

BOOST_AUTO_TEST_CASE(a_stall_hangs_the_usual_recipe_and_rankwise_names_the_rank) {
  const Dataset dataset(index_scores(109), torch);
  const Comparison stall =
      evaluation_lesson(dataset, Recipe::gather_each_step, Fault{Mishap::Kind::stall, 1, 2})
          .comparison;
  check_answer(stall.usual.answer, Verdict::hang, "Hangs");
  check_answer(stall.rankwise.answer, Verdict::explained, "Error", "rank 1 (stalled)");
  check_answer(stall.rankwise.answer, Verdict::explained, "Error", "For an absent rank");
  const Moment& last = stall.usual.timeline.moments.back();
  CHECK_SAME(last.captions,
             Texts{"ranks 0, 2: waiting for rank 1 (all_gather)", "rank 1: stalled"});
  BOOST_TEST((last.waits == std::vector<std::pair<int, int>>{{0, 1}, {2, 1}}));

  const Fault past_the_end{Mishap::Kind::kill, 60, 900};
  const Comparison kill =
      evaluation_lesson(dataset, Recipe::gather_at_end, past_the_end).comparison;
  check_answer(kill.usual.answer, Verdict::error, "Error", "Connection closed by peer");
  check_answer(kill.rankwise.answer, Verdict::explained, "Error", "rank 2 (died)");
}

BOOST_AUTO_TEST_CASE(a_fault_strikes_whatever_its_victim_would_have_sent) {
  // With 109 samples rank 1 has fewer than rank 0, and with 1 it has none.
  for (const int samples : {109, 1}) {
    for (const Recipe recipe : {Recipe::gather_each_step, Recipe::gather_at_end,
                                Recipe::mean_of_means, Recipe::sum_and_count, Recipe::sync_dist}) {
      const auto usual = [&](Mishap::Kind kind) {
        return evaluation_lesson({index_scores(samples), unpadded}, recipe, Fault{kind, 1, 2})
            .comparison.usual;
      };
      const Run killed = usual(Mishap::Kind::kill);
      check_answer(killed.answer, Verdict::error, "Error", "Connection closed by peer");
      BOOST_TEST((killed.timeline.lanes.at(1).ending == Ending::killed));
      check_answer(usual(Mishap::Kind::stall).answer, Verdict::hang, "Hangs", "rank 1 (stalled)");
    }
  }
}

BOOST_AUTO_TEST_CASE(rounding_is_judged_by_the_scores_and_not_by_their_mean) {
  std::vector<double> cancelling;
  for (int round = 0; round < 12; ++round) cancelling.insert(cancelling.end(), {0.1, 0.2, -0.3});
  for (const auto& scores : {cancelling, std::vector<double>(most_samples, 0.1)}) {
    const Trial sound = try_recipe({scores, {Sampler::unpadded, 256, 1}}, Recipe::sum_and_count);
    BOOST_TEST(sound.answer.verdict == Verdict::rounded);
    BOOST_TEST(sound.error.empty());
  }
  // Of three ranks, the first has every 0.1.
  BOOST_TEST(try_recipe({cancelling, unpadded}, Recipe::rank_0).error == "+0.1");
}

BOOST_AUTO_TEST_CASE(an_empty_rank_turns_the_mean_of_means_into_nan) {
  const Trial trial = try_recipe({index_scores(2), unpadded}, Recipe::mean_of_means);
  check_answer(trial.answer, Verdict::wrong, "NaN", "without batches");
  BOOST_TEST(trial.severity == 4);
}

BOOST_AUTO_TEST_CASE(sync_dist_counts_filler_and_rounds_the_count_down) {
  check_answer(answer_of(Recipe::sync_dist, {Sampler::torch, 2, 2}, 7), Verdict::wrong, "2.625");
  const Dataset ones(std::vector<double>(9, 1), {Sampler::unpadded, 5, 2});
  check_answer(try_recipe(ones, Recipe::sync_dist).answer, Verdict::wrong, "1.125", "9 skewed");
}

BOOST_AUTO_TEST_CASE(the_steps_are_those_of_the_rank_that_is_struck) {
  const auto steps = [](int victim) {
    return evaluation_lesson({index_scores(109), unpadded}, Recipe::sum_and_count,
                             Fault{Mishap::Kind::stall, victim, 4})
        .steps;
  };
  // 37, 36 and 36 samples, in batches of 12.
  BOOST_TEST(steps(0) == 4);
  BOOST_TEST(steps(1) == 3);
  BOOST_TEST(steps(60) == 3);
}

BOOST_AUTO_TEST_CASE(a_collective_ends_at_the_same_tick_on_every_rank) {
  const Timeline timeline = evaluation_lesson({index_scores(109), torch}, Recipe::gather_each_step)
                                .comparison.usual.timeline;
  std::vector<Numbers> ends;
  for (const Lane& lane : timeline.lanes) {
    Numbers& of_lane = ends.emplace_back();
    for (const Span& span : lane.spans) {
      if (span.kind == Span::Kind::exchange) of_lane.push_back(span.to);
    }
    BOOST_TEST(of_lane.size() == 4U);
    CHECK_SAME(of_lane, ends.front());
  }
}

BOOST_AUTO_TEST_CASE(a_trial_grades_its_error) {
  const Trial trial = try_recipe({index_scores(109), accelerate}, Recipe::gather_at_end);
  BOOST_TEST(trial.error == "−17%");
  BOOST_TEST(trial.severity == 4);
  check_answer(answer_of(Recipe::rankwise, {.drop_last = true}), Verdict::incomplete, "53.5",
               "1 lost");
}

BOOST_AUTO_TEST_CASE(settings_past_the_limits_are_refused) {
  check_throws([] { index_scores(100'001); }, ErrorCode::limit_exceeded, {"samples", "100000"});
  check_throws([] { answer_of(Recipe::rank_0, {.world_size = 65}); }, ErrorCode::limit_exceeded,
               {"ranks", "65", "1 to 64"});
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace lessons
