#include <math.h>
#include <string.h>

#include "checks.h"

static rankwise_result* last_result(rankwise_evaluation* evaluation) {
  rankwise_result* result;
  OK(rankwise_evaluation_finish(evaluation, NULL, &result));
  rankwise_evaluation_free(evaluation);
  return result;
}

static double metric(const rankwise_result* result, const char* name) {
  return number(rankwise_result_report(result), name);
}

// 5 samples on 3 ranks, so the last rank repeats sample 0.
static void rows_come_back_once_and_in_order(rankwise_group* group) {
  const int rank = rankwise_group_rank(group);
  const char* const words[] = {"zero", "one", "two", "three", ""};
  const int64_t tokens[] = {10, 11, 12, 13};
  const int64_t a = rank;
  const int64_t b = (rank + 3) % 5;
  const rankwise_array ragged[] = {rankwise_vector(tokens, RANKWISE_INT64, a),
                                   rankwise_vector(tokens, RANKWISE_INT64, b)};
  rankwise_evaluation* evaluation;
  rankwise_recorder* rows;
  OK(rankwise_evaluation_create(
      group, RANKWISE_OPTIONS(evaluation, .size = rankwise_some(5), .root = rankwise_some(0)),
      &evaluation));
  OK(rankwise_evaluation_batch(evaluation, INTS(a, b), NULL, &rows));
  OK(rankwise_mean(rows, "id", INTS(a, b), NULL));
  OK(rankwise_collect(rows, "pair", in_columns(2, INTS(a, -a, b, -b))));
  OK(rankwise_collect(rows, "word", TEXTS(words[a], words[b])));
  OK(rankwise_collect_ragged(rows, "tokens", ragged, 2));

  rankwise_result* result = last_result(evaluation);
  int64_t samples;
  int64_t repeats;
  rankwise_array array;
  OK(rankwise_result_coverage(result, &samples, &repeats));
  CHECK(samples == 5 && repeats == 1 && metric(result, "id") == 2);
  if (rank == 0) {
    OK(rankwise_result_ids(result, &array));
    CHECK(same(array, INTS(0, 1, 2, 3, 4)));
    OK(rankwise_result_elements(result, "pair", &array));
    CHECK(same(array, INTS(0, 0, 1, -1, 2, -2, 3, -3, 4, -4)) && (uintptr_t)array.data % 8 == 0);
    OK(rankwise_result_row(result, "word", 3, &array));
    CHECK(same(array, rankwise_vector("three", RANKWISE_UINT8, 5)));
    OK(rankwise_result_row(result, "tokens", 3, &array));
    CHECK(same(array, INTS(10, 11, 12)));
    OK(rankwise_result_row(result, "tokens", 0, &array));
    CHECK(array.ndim == 1 && array.shape[0] == 0);
    REFUSED(rankwise_result_row(result, "word", 5, &array), INVALID_ARGUMENT, "no row 5");
  } else {
    REFUSED(rankwise_result_row(result, "word", 0, &array), UNKNOWN_NAME, "\"word\"");
  }
  rankwise_result_free(result);
}

static void a_pass_resumes_on_fewer_ranks(rankwise_group* group) {
  const rankwise_evaluation_options* options =
      RANKWISE_OPTIONS(evaluation, .size = rankwise_some(4), .name = "valid");
  const rankwise_array mine = INTS(2 * rankwise_group_rank(group));
  rankwise_evaluation* evaluation;
  rankwise_recorder* rows;
  const void* bytes;
  size_t size;
  OK(rankwise_evaluation_create(group, options, &evaluation));
  OK(rankwise_evaluation_batch(evaluation, mine, NULL, &rows));
  OK(rankwise_collect(rows, "id", mine));
  OK(rankwise_evaluation_save(evaluation, NULL, &bytes, &size));

  rankwise_evaluation* other =
      solo_evaluation(RANKWISE_OPTIONS(evaluation, .size = rankwise_some(4), .name = "test"));
  REFUSED(rankwise_evaluation_load(other, bytes, size), INVALID_ARGUMENT, "\"valid\"");
  rankwise_evaluation_free(other);

  rankwise_evaluation* alone = solo_evaluation(options);
  rankwise_array ids;
  OK(rankwise_evaluation_load(alone, bytes, size));
  rankwise_evaluation_free(evaluation);
  OK(rankwise_evaluation_resumed(alone, &ids));
  CHECK(same(ids, INTS(0, 2)));
  OK(rankwise_evaluation_remaining(alone, &ids));
  OK(rankwise_evaluation_batch(alone, ids, NULL, &rows));
  OK(rankwise_collect(rows, "id", ids));
  rankwise_result* result = last_result(alone);
  OK(rankwise_result_elements(result, "id", &ids));
  CHECK(same(ids, INTS(0, 1, 2, 3)));
  rankwise_result_free(result);
}

static void text_ids_and_parts(void) {
  rankwise_evaluation* evaluation =
      solo_evaluation(RANKWISE_OPTIONS(evaluation, .parts = rankwise_some(2)));
  rankwise_recorder* rows;
  rankwise_result* result;
  for (int64_t part = 0; part < 2; part++) {
    const rankwise_array one_part = rankwise_scalar(&part, RANKWISE_INT64);
    OK(rankwise_evaluation_batch(evaluation, TEXTS("b", "a"),
                                 RANKWISE_OPTIONS(batch, .part = one_part), &rows));
    OK(rankwise_pass_at_k(rows, "pass", INTS(part, 0), 2, NULL));
    OK(rankwise_best_of_k(rows, "best", INTS(4 * part, 2), 2, NULL));
    if (part == 0)
      FAILS(rankwise_evaluation_finish(evaluation, NULL, &result), MISSING_IDS, AGREED, "");
  }
  result = last_result(evaluation);
  rankwise_array array;
  CHECK(metric(result, "pass") == 0.5 && metric(result, "best") == 3);
  OK(rankwise_result_ids(result, &array));
  CHECK(same(array, TEXTS("a", "a", "b", "b")));
  OK(rankwise_result_parts(result, &array));
  CHECK(same(array, INTS(0, 1, 0, 1)));
  rankwise_result_free(result);
}

static void intervals(void) {
  rankwise_evaluation* evaluation = solo_evaluation(NULL);
  const rankwise_array x = DOUBLES(1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7);
  rankwise_recorder* rows;
  OK(rankwise_evaluation_batch(evaluation, INTS(0, 1, 2, 3, 4, 5, 6, 7), NULL, &rows));
  OK(rankwise_mean(rows, "a", x, WITH(.interval = 0.5)));
  OK(rankwise_mean(rows, "same", x, WITH(.interval = 0.5, .resamples = 1000)));
  OK(rankwise_mean(rows, "seed", x, WITH(.interval = 0.5, .seed = 1)));
  OK(rankwise_mean(rows, "fewer", x, WITH(.interval = 0.5, .resamples = 100)));
  rankwise_result* result = last_result(evaluation);
  const double low = metric(result, "a/low");
  CHECK(low < metric(result, "a") && metric(result, "a") < metric(result, "a/high"));
  CHECK(low == metric(result, "same/low"));
  CHECK(fabs(low - metric(result, "seed/low")) > 0 && fabs(low - metric(result, "fewer/low")) > 0);
  rankwise_result_free(result);
}

// Of 3 samples, it sees sample 0 three times and sample 1 once.
static rankwise_evaluation* with_gaps_and_copies(const rankwise_evaluation_options* options) {
  rankwise_evaluation* evaluation = solo_evaluation(options);
  rankwise_recorder* rows;
  OK(rankwise_evaluation_batch(evaluation, INTS(0, 0, 0, 1), NULL, &rows));
  OK(rankwise_sum(rows, "x", INTS(1, 1, 1, 2), NULL));
  return evaluation;
}

static void missing_and_repeated_samples(void) {
  const rankwise_optional size = rankwise_some(3);
  rankwise_evaluation* evaluation =
      with_gaps_and_copies(RANKWISE_OPTIONS(evaluation, .size = size));
  rankwise_result* result;
  rankwise_array missing;
  FAILS(rankwise_evaluation_finish(evaluation, NULL, &result), REPEATED_ID, AGREED, "");
  FAILS(rankwise_evaluation_finish(evaluation, RANKWISE_OPTIONS(call, .allow_repeats = 1), &result),
        MISSING_IDS, AGREED, "");
  OK(rankwise_evaluation_local(evaluation, &result));
  CHECK(metric(result, "x") == 3);
  rankwise_result_free(result);
  OK(rankwise_evaluation_finish(
      evaluation, RANKWISE_OPTIONS(call, .allow_missing = 1, .allow_repeats = 1), &result));
  rankwise_result_free(result);
  rankwise_evaluation_free(evaluation);

  result = last_result(with_gaps_and_copies(
      RANKWISE_OPTIONS(evaluation, .size = size, .allow_missing = 1, .allow_repeats = 1)));
  OK(rankwise_result_missing(result, &missing));
  CHECK(same(missing, INTS(2)) && metric(result, "x") == 3);
  rankwise_result_free(result);
}

static void discarding_skipping_and_warnings(void) {
  rankwise_evaluation* evaluation = solo_evaluation(NULL);
  rankwise_recorder* rows;
  OK(rankwise_evaluation_batch(evaluation, INTS(9), NULL, &rows));
  OK(rankwise_sum(rows, "kept", INTS(100), NULL));
  OK(rankwise_evaluation_discard(evaluation, NULL));
  REFUSED(rankwise_sum(rows, "kept", INTS(100), NULL), INVALID_ARGUMENT, "");
  OK(rankwise_evaluation_batch(evaluation, INTS(0), NULL, &rows));
  OK(rankwise_sum(rows, "kept", INTS(1), NULL));
  OK(rankwise_sum(rows, "dropped", INTS(1), NULL));
  OK(rankwise_evaluation_discard(evaluation, "dropped"));
  OK(rankwise_evaluation_batch(evaluation, INTS(1), NULL, &rows));
  OK(rankwise_skip(rows));
  OK(rankwise_evaluation_batch(evaluation, INTS(77), NULL, &rows));

  rankwise_result* result = last_result(evaluation);
  int64_t samples;
  rankwise_array warnings;
  OK(rankwise_result_coverage(result, &samples, &(int64_t){0}));
  CHECK(samples == 2 && metric(result, "kept") == 1 && isnan(metric(result, "dropped")));
  OK(rankwise_report_warnings(rankwise_result_report(result), &warnings));
  CHECK(warnings.shape[0] == 1 && strstr(*(const char* const*)warnings.data, "77") != NULL);
  rankwise_result_free(result);

  evaluation = solo_evaluation(RANKWISE_OPTIONS(evaluation, .strict = 1));
  OK(rankwise_evaluation_batch(evaluation, INTS(0), NULL, &rows));
  OK(rankwise_sum(rows, "x", INTS(1), NULL));
  OK(rankwise_evaluation_batch(evaluation, INTS(77), NULL, &rows));
  FAILS(rankwise_evaluation_finish(evaluation, NULL, &result), UNCHECKED_GUESS, AGREED, "77");
  rankwise_evaluation_free(evaluation);
}

void test_evaluations(void) {
  on_ranks(3, rows_come_back_once_and_in_order);
  on_ranks(2, a_pass_resumes_on_fewer_ranks);
  text_ids_and_parts();
  intervals();
  missing_and_repeated_samples();
  discarding_skipping_and_warnings();
}
