// Expected values are worked out independently, or are what torch does on Gloo with the same
// inputs.
#include <boost/multiprecision/cpp_bin_float.hpp>

#include "answers.hpp"
#include "binding/respond.hpp"
#include "lessons/agreement.hpp"
#include "lessons/malformed.hpp"
#include "lessons/means.hpp"
#include "lessons/replicas.hpp"
#include "lessons/rounding.hpp"
#include "lessons/shapes.hpp"
#include "lessons/uneven.hpp"

namespace lessons {
namespace {

std::string last_words(const Run& run, std::size_t rank) {
  return run.timeline.lanes.at(rank).last_words;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(lesson_chapters)

BOOST_AUTO_TEST_CASE(ten_tokens_at_4_and_a_thousand_at_1) {
  const MeansLesson lesson = means_lesson({});
  check_answer(lesson.comparison.usual.answer, Verdict::wrong, "2.5", "50%");
  check_answer(lesson.comparison.rankwise.answer, Verdict::right, "1.0297", "0.99%");
  BOOST_TEST(lesson.rankwise.result == 1040.0 / 1010);
  check_answer(means_lesson({.average_ranks = false}).comparison.usual.answer, Verdict::wrong, "4",
               "100%");
  check_answer(means_lesson({.tokens = {7, 7}}).comparison.usual.answer, Verdict::right, "2.5");
}

BOOST_AUTO_TEST_CASE(a_rounding_error_that_the_headline_hides_is_spelled_out) {
  const MeansLesson lesson = means_lesson({.tokens = {1000, 1000}, .losses = {3.9, 1}});
  check_answer(lesson.comparison.usual.answer, Verdict::rounded, "2.45", "Off by ");
}

BOOST_AUTO_TEST_CASE(replicas_count_twice_and_slices_go_missing) {
  // Two sequences, of 12 and 10 tokens. The first of two context ranks has 6 of each.
  const auto usual = [](Counting counting) {
    return replicas_lesson({.counting = counting}).comparison.usual.answer;
  };
  check_answer(usual(Counting::all_ranks), Verdict::wrong, "44", "22 counted again");
  check_answer(usual(Counting::data_ranks), Verdict::wrong, "12", "10 missed");
  check_answer(usual(Counting::one_copy), Verdict::right, "22");
  for (const int tensor : {1, 3}) {
    for (const int context : {1, 2, 3, 4}) {
      const Comparison lesson =
          replicas_lesson({Counting::all_ranks, 4, tensor, context}).comparison;
      check_answer(lesson.rankwise.answer, Verdict::right, "40");
      BOOST_TEST(lesson.usual.answer.headline == std::to_string(40 * tensor));
    }
  }
}

BOOST_AUTO_TEST_CASE(unequal_shapes_are_undefined_and_padding_costs_bytes) {
  const ShapesLesson lesson = shapes_lesson({});
  int tokens = 0;
  int longest = 0;
  for (const TokenBlock& block : lesson.blocks) {
    for (const int length : block.lengths) {
      tokens += length;
      longest = std::max(longest, length);
    }
  }
  check_answer(lesson.comparison.usual.answer, Verdict::undefined, "Undefined", "bytes on rank 2");
  check_answer(lesson.comparison.rankwise.answer, Verdict::right, std::to_string(tokens),
               "1 collective");
  // 3 ranks of 6 rows, at 8 bytes a token. Learning the longest takes two numbers from each rank.
  BOOST_TEST(lesson.costs.at(1).bytes == 3U * 6 * 1024 * 8);
  BOOST_TEST(std::cmp_equal(lesson.costs.at(2).bytes, 3 * (6 * longest + 2) * 8));
  BOOST_TEST(std::cmp_greater(lesson.costs.at(3).bytes, tokens * 8));
  BOOST_TEST(lesson.costs.at(3).bytes < lesson.costs.at(2).bytes);
  // Nothing is padded: each rank adds an envelope of 512 bytes, a header of 184 and its lengths.
  BOOST_TEST(std::cmp_less(lesson.costs.at(3).bytes, (tokens * 8) + (3 * (512 + 184 + 24))));
  check_answer(shapes_lesson({.padding = Padding::longest}).comparison.usual.answer, Verdict::right,
               std::to_string(tokens), "2 collectives");
}

BOOST_AUTO_TEST_CASE(an_early_stop_on_rank_0_strands_the_others) {
  const Comparison lesson = early_stopping_lesson(3, 2);
  check_answer(lesson.truth, Verdict::right, "4");
  check_answer(lesson.usual.answer, Verdict::hang, "Hangs",
               "rank 0 (ended) will never join all_reduce on ranks 1, 2");
  check_answer(lesson.rankwise.answer, Verdict::right, "4");
  BOOST_TEST(last_words(lesson.rankwise, 2) == "after epoch 4");
}

BOOST_AUTO_TEST_CASE(names_in_another_order_swap_values) {
  const Comparison reordered = names_lesson(2, Names::reordered);
  BOOST_TEST(last_words(reordered.usual, 0) == "loss 1.25, accuracy 1.25");
  BOOST_TEST(last_words(reordered.rankwise, 1) == "accuracy 0.5, loss 2");

  const Comparison extra = names_lesson(2, Names::extra);
  check_answer(extra.usual.answer, Verdict::hang, "Hangs");
  BOOST_TEST(last_words(extra.usual, 1) == "loss 51, accuracy 1.25");
  BOOST_TEST(last_words(extra.rankwise, 1) == "accuracy 0.5, aux 100, loss 2");
}

BOOST_AUTO_TEST_CASE(five_batches_against_three_or_none) {
  for (const bool training : {false, true}) {
    const Comparison lesson = uneven_lesson({.training = training});
    check_answer(lesson.usual.answer, Verdict::hang, "Hangs");
    BOOST_TEST(last_words(lesson.usual, 1) == "with 72 rows");
    check_answer(lesson.rankwise.answer, Verdict::right, "47.5", "96 rows");
    check_answer(uneven_lesson({{0, 2}, training}).rankwise.answer, Verdict::right, "11.5",
                 "24 rows");
    check_answer(uneven_lesson({{0, 0}, training}).rankwise.answer, Verdict::nothing, "No result");
  }
}

BOOST_AUTO_TEST_CASE(malformed_steps) {
  const auto run = [](Flaw flaw) { return malformed_lesson(flaw).comparison; };
  // Rewards 0, 2 and 4, with weights 1, 1 and 2.
  check_answer(run(Flaw::none).usual.answer, Verdict::right, "2.5");
  check_answer(run(Flaw::length).rankwise.answer, Verdict::explained, "Error",
               "(expected length 3, got 2) on rank 1");
  BOOST_TEST(run(Flaw::length).rankwise.answer.detail == "The same on every rank:");
  check_answer(run(Flaw::length).usual.answer, Verdict::undefined, "Undefined");
  check_answer(run(Flaw::shape).usual.answer, Verdict::wrong, "6");
  check_answer(run(Flaw::shape).rankwise.answer, Verdict::explained, "Error", "got [1, 1]");
  check_answer(run(Flaw::device).usual.answer, Verdict::error, "Hangs",
               "Rank 1 raised “No backend");
  check_answer(run(Flaw::device).rankwise.answer, Verdict::right, "2.5");
  // Gloo leaves the column as 0, 4, 4 where it should be 0, 4, 8.
  check_answer(run(Flaw::stride).usual.answer, Verdict::wrong, "1.5");
  check_answer(run(Flaw::stride).rankwise.answer, Verdict::right, "2.5");
}

BOOST_AUTO_TEST_CASE(the_last_digits_move_unless_the_sum_is_exact) {
  for (const bool float64 : {false, true}) {
    const RoundingSettings settings{.float64 = float64};
    boost::multiprecision::cpp_bin_float_100 sum = 0;
    for (const double value : rounding_values(settings)) sum += value;
    const auto exact = static_cast<double>(sum / settings.samples);

    const RoundingLesson lesson = rounding_lesson(settings);
    BOOST_TEST(lesson.comparison.usual.answer.verdict == Verdict::rounded);
    BOOST_TEST(lesson.rows.size() == 8U);
    for (const RoundingRow& row : lesson.rows) {
      BOOST_TEST(std::stod(row.rankwise.agreeing) == exact);
      BOOST_TEST(row.usual.differing.empty() == (row.usual.ulps == 0));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_bad_request_is_refused_with_its_cause) {
  const auto refused = [](std::string_view request, std::string_view words) {
    const std::string response = respond(request);
    return response.starts_with(R"({"refusal")") && response.find(words) != std::string::npos;
  };
  BOOST_TEST(refused("{", "malformed"));
  BOOST_TEST(refused(R"({"lesson": "malformed"})", "flaw"));
  BOOST_TEST(refused(R"({"lesson": "malformed", "flaw": "colour"})", "none length shape"));
  BOOST_TEST(refused(R"({"lesson": "uneven", "batches-0": 7, "batches-1": 1, "training": true})",
                     "0 to 6"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace lessons
