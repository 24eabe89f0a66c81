#include "lessons/column.hpp"

#include "support/checks.hpp"

namespace lessons {
namespace {

using rankwise::test::Doubles;

void check_reads(std::string_view text, const Doubles& scores,
                 DecimalMark mark = DecimalMark::detect) {
  BOOST_TEST_CONTEXT(text) CHECK_SAME(read_column(text, mark).scores, scores);
}

void check_refuses(std::string_view text, rankwise::test::Words words,
                   DecimalMark mark = DecimalMark::detect) {
  rankwise::test::check_throws([&] { read_column(text, mark); },
                               rankwise::ErrorCode::invalid_argument, words);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(lesson_column)

BOOST_AUTO_TEST_CASE(a_column_reads_the_same_however_it_was_copied) {
  for (const std::string_view text : {
           "0.123\n1\n-1250.5\n0",
           "\uFEFFF1 score\r\n\r\n0.123\r\n1\r\n\r\n-1250.5\r\n0\r\n",
           "Results\rtop-1\r0,123\r1\r-1.250,5\r0",
           "12.3%\n100%\n-125,050%\n0%",
           "12,3\u00A0%\nTRUE\n\u22121\u202F250,5\nfalse",
           "\"score\",,\n\"0.123\",,\n,,\n +1\t\t\n\"-1,250.50\",,\n0.0,,",
           "０．１２３\n１\n－１２５０．５\n０",
           "1.23E-01\n1e0\n-1.2505e+3\n.0",
       }) {
    check_reads(text, {0.123, 1, -1250.5, 0});
  }
}

BOOST_AUTO_TEST_CASE(headers_are_reported) {
  CHECK_SAME(read_column("Run 7\n<b>pass@1</b>\n1").headers,
             std::vector<std::string>{"Run 7", "<b>pass@1</b>"});
}

BOOST_AUTO_TEST_CASE(a_header_may_have_digits_and_be_in_any_script) {
  for (const std::string header :
       {"5-shot accuracy", "5-shot", "0-1 loss", "0/1 acc", "#Correct", "得分1", "Балл 2"})
    CHECK_SAME(read_column(header + "\n1\n0").headers, std::vector<std::string>{header});
}

BOOST_AUTO_TEST_CASE(a_guess_is_reported) {
  const auto guess = [](std::string_view text) { return read_column(text).guesses.at(0); };
  BOOST_TEST(guess("passed\nERROR\nTRUE\nFALSE").starts_with("“ERROR” was read as part of"));
  BOOST_TEST(guess("0,1\n1,0\n2,1").find("decimal mark, so “0,1” is 0.1") != std::string::npos);
  BOOST_TEST(read_column("passed\n0.5\n1,234.5").guesses.empty());
  BOOST_TEST(read_column("0,1\n1,0", DecimalMark::comma).guesses.empty());
}

BOOST_AUTO_TEST_CASE(two_columns_do_not_pass_for_decimal_commas) {
  check_refuses("id,correct\n0,1\n1,0", {"Line 2", "several values"});
  check_refuses(",correct\n0,1\n1,0", {"Line 2", "several values"});
  check_reads("score, raw\n0,1\n1,0", {0.1, 1}, DecimalMark::comma);
}

BOOST_AUTO_TEST_CASE(a_comma_that_could_be_either_mark_is_never_guessed) {
  check_refuses("7\n1,250\n2,500", {"Line 2", "1.25 or 1250", "decimal mark"});
  check_reads("7\n1,250", {7, 1.25}, DecimalMark::comma);
  check_reads("7\n1,250", {7, 1250}, DecimalMark::point);
  check_reads("1,250\n0,5", {1.25, 0.5});
  check_reads("1.250\n2.500", {1.25, 2.5});
  check_refuses("0.5\n0,5", {"Line 2", "0,5", "point"});
}

BOOST_AUTO_TEST_CASE(empty_cells_to_the_left_are_skipped) {
  check_reads(",0.5", {0.5});
  check_reads(",1\n,0.5\n,TRUE", {1, 0.5, 1});
  check_reads(",,1\n,,0", {1, 0});
  check_reads(",1,\n,0,", {1, 0});
  check_reads(",score\n,1\n,0\n,1", {1, 0, 1});
  check_reads(",score\n,1\n,\"0,5\"", {1, 0.5});
  CHECK_SAME(read_column(",score\n,1").headers, std::vector<std::string>{"score"});
  check_refuses(",1,5\n,0,5", {"Line 1", "several values"});
  check_refuses(",NaN\n,0.5", {"Line 1", "not a score"});
  check_refuses("1,\n,5", {"Line 2", "same column as line 1"});
  check_refuses(",0.5\n,,1", {"Line 2", "same column as line 1"});
}

BOOST_AUTO_TEST_CASE(an_empty_cell_does_not_pass_for_a_decimal_comma) {
  check_refuses(",1\n,0\n,1", {"Line 1", "0.1, or 1 after an empty cell", "decimal mark"});
  check_refuses(",0\n,1", {"Line 2", "0.1, or 1"});
  check_reads(",1\n,0\n,1", {1, 0, 1}, DecimalMark::point);
  check_reads(",1\n,0\n,1", {0.1, 0, 0.1}, DecimalMark::comma);
  check_reads(",5\n1,25", {0.5, 1.25});
}

BOOST_AUTO_TEST_CASE(a_bad_line_is_named) {
  check_refuses("score\r\n1\r\n\r\nabc\r\n", {"Line 4", "abc", "delete the line"});
  check_refuses("id\tscore\n1\t0.5", {"Line 2", "1 ⇥ 0.5", "one column"});
  check_refuses("1\n1e999", {"Line 2", "limit"});
  check_refuses("score\n\n", {"no scores"});
}

BOOST_AUTO_TEST_CASE(a_bad_first_score_does_not_pass_for_a_header) {
  for (const std::string first : {"NaN", "#N/A", "#DIV/0!", "0.5x", "$3", "1.2.3", "-inf",
                                  "true,ok", "#Name?", "€3", "1-Jan", "3 points", "1/2"})
    check_refuses(first + "\n1\n2", {"Line 1", first});
  check_refuses("score\nabout 0.5\n1", {"Line 2", "about 0.5"});
}

BOOST_AUTO_TEST_CASE(the_limit_is_100000_scores) {
  std::string text;
  for (int line = 0; line < 100'000; ++line) text += "1\n";
  BOOST_TEST(read_column(text).scores.size() == 100'000U);
  check_refuses(text + "1", {"Line 100001", "100,000"});
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace lessons
