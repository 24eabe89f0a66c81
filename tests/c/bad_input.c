// Mistakes that only a C caller can make. None may crash, and none may record anything.
#include <stddef.h>

#include "checks.h"

#define NULL_REFUSED(call) REFUSED(call, INVALID_ARGUMENT, "NULL was given")

static rankwise_group* group;
static rankwise_metrics* metrics;
static rankwise_recorder* r;
static rankwise_evaluation* evaluation;
static rankwise_recorder* rows;
static rankwise_report* report;
static rankwise_result* result;
static rankwise_array array;
static const void* bytes;
static size_t size;
static int64_t integer;

static int never_called(void* context, const void* mine, size_t count, void* all, int64_t timeout) {
  (void)context, (void)mine, (void)count, (void)all, (void)timeout;
  CHECK(false);
  return 1;
}

static void null_handles(void) {
  const rankwise_array x = INTS(0);
  CHECK(rankwise_group_rank(NULL) == -1 && rankwise_group_size(NULL) == -1);
  CHECK(rankwise_metrics_recorder(NULL) == NULL && rankwise_result_report(NULL) == NULL);
  rankwise_group_free(NULL);
  rankwise_metrics_free(NULL);
  rankwise_report_free(NULL);
  rankwise_evaluation_free(NULL);
  rankwise_result_free(NULL);

  rankwise_metrics* made = metrics;
  NULL_REFUSED(rankwise_metrics_create(NULL, NULL, &made));
  CHECK(made == NULL);
  NULL_REFUSED(rankwise_group_fail(NULL, "why"));
  NULL_REFUSED(rankwise_sum(NULL, "x", x, NULL));
  NULL_REFUSED(rankwise_metrics_sync(NULL, NULL, &(rankwise_report*){NULL}));
  NULL_REFUSED(rankwise_metrics_local(NULL, &(rankwise_report*){NULL}));
  NULL_REFUSED(rankwise_metrics_discard(NULL, NULL));
  NULL_REFUSED(rankwise_metrics_save(NULL, NULL, &bytes, &size));
  NULL_REFUSED(rankwise_metrics_load(NULL, "x", 1));
  NULL_REFUSED(rankwise_report_get(NULL, "x", &(double){0}));
  NULL_REFUSED(rankwise_report_integer(NULL, "x", &integer));
  NULL_REFUSED(rankwise_report_count(NULL, "x", &integer));
  NULL_REFUSED(rankwise_report_array(NULL, "x", &array));
  NULL_REFUSED(rankwise_report_names(NULL, &array));
  NULL_REFUSED(rankwise_report_warnings(NULL, &array));
  NULL_REFUSED(rankwise_report_json(NULL, &(const char*){NULL}));
  NULL_REFUSED(rankwise_evaluation_create(NULL, NULL, &(rankwise_evaluation*){NULL}));
  NULL_REFUSED(rankwise_evaluation_batch(NULL, x, NULL, &(rankwise_recorder*){NULL}));
  NULL_REFUSED(rankwise_collect(NULL, "x", x));
  NULL_REFUSED(rankwise_collect_ragged(NULL, "x", &x, 1));
  NULL_REFUSED(rankwise_skip(NULL));
  NULL_REFUSED(rankwise_evaluation_finish(NULL, NULL, &(rankwise_result*){NULL}));
  NULL_REFUSED(rankwise_evaluation_local(NULL, &(rankwise_result*){NULL}));
  NULL_REFUSED(rankwise_evaluation_discard(NULL, NULL));
  NULL_REFUSED(rankwise_evaluation_save(NULL, NULL, &bytes, &size));
  NULL_REFUSED(rankwise_evaluation_load(NULL, "x", 1));
  NULL_REFUSED(rankwise_evaluation_resumed(NULL, &array));
  NULL_REFUSED(rankwise_evaluation_remaining(NULL, &array));
  NULL_REFUSED(rankwise_result_coverage(NULL, &integer, &integer));
  NULL_REFUSED(rankwise_result_ids(NULL, &array));
  NULL_REFUSED(rankwise_result_parts(NULL, &array));
  NULL_REFUSED(rankwise_result_missing(NULL, &array));
  NULL_REFUSED(rankwise_result_row(NULL, "x", 0, &array));
  NULL_REFUSED(rankwise_result_elements(NULL, "x", &array));
}

static void other_null_pointers(void) {
  NULL_REFUSED(rankwise_group_solo(NULL));
  NULL_REFUSED(rankwise_group_fail(group, NULL));
  NULL_REFUSED(rankwise_sum(r, NULL, INTS(1), NULL));
  NULL_REFUSED(rankwise_sum(r, "x", INTS(1, 2), WITH(.by = TEXTS("a", NULL))));
  NULL_REFUSED(rankwise_metrics_sync(metrics, NULL, NULL));
  NULL_REFUSED(rankwise_metrics_save(metrics, NULL, NULL, &size));
  NULL_REFUSED(rankwise_metrics_save(metrics, NULL, &bytes, NULL));
  NULL_REFUSED(rankwise_metrics_load(metrics, NULL, 1));
  REFUSED(rankwise_metrics_load(metrics, NULL, 0), INVALID_SNAPSHOT, "");
  NULL_REFUSED(rankwise_report_get(report, NULL, &(double){0}));
  NULL_REFUSED(rankwise_report_get(report, "x", NULL));
  NULL_REFUSED(rankwise_evaluation_batch(evaluation, INTS(0), NULL, NULL));
  NULL_REFUSED(rankwise_collect(rows, NULL, INTS(0)));
  NULL_REFUSED(rankwise_collect_ragged(rows, "x", NULL, 1));
  NULL_REFUSED(rankwise_evaluation_finish(evaluation, NULL, NULL));
  NULL_REFUSED(rankwise_result_coverage(result, &integer, NULL));
  NULL_REFUSED(rankwise_result_row(result, NULL, 0, &array));
}

static void bad_groups(void) {
  rankwise_group* made;
  NULL_REFUSED(rankwise_group_from_callback(0, 1, NULL, NULL, NULL, &made));
  REFUSED(rankwise_group_from_callback(2, 2, never_called, NULL, NULL, &made), INVALID_ARGUMENT,
          "");
  REFUSED(rankwise_group_from_callback(0, 1, never_called, NULL,
                                       RANKWISE_OPTIONS(group, .timeout_ms = -1), &made),
          INVALID_ARGUMENT, "timeout");
  REFUSED(rankwise_group_from_mpi(0, NULL, &made), INVALID_ARGUMENT,
          WITH_MPI ? "MPI is not running" : "-DRANKWISE_MPI=ON");
  REFUSED(rankwise_group_from_nccl(NULL, NULL, NULL, &made), INVALID_ARGUMENT,
          WITH_NCCL ? "NULL was given" : "-DRANKWISE_NCCL=ON");
  if (!WITH_NCCL) {
    REFUSED(rankwise_sum(r, "x", rankwise_on_device(INTS(1), NULL), NULL), INVALID_ARGUMENT,
            "-DRANKWISE_NCCL=ON");
  }
}

static void bad_arrays(void) {
  const double one = 1;
  // 268 would be RANKWISE_FLOAT32 if it were cut to a byte.
  const int32_t dtypes[] = {0, -1, 14, 268, INT32_MIN};
  for (size_t i = 0; i < sizeof dtypes / sizeof *dtypes; i++) {
    const rankwise_array bad = rankwise_scalar(&one, dtypes[i]);
    REFUSED(rankwise_sum(r, "x", bad, NULL), INVALID_DTYPE, "No dtype");
    REFUSED(rankwise_sum(r, "x", INTS(1), WITH(.mask = bad)), INVALID_DTYPE, "No dtype");
  }
  REFUSED(rankwise_sum(r, "x", TEXTS("1"), NULL), INVALID_DTYPE, "in place of numbers");
  REFUSED(rankwise_sum(r, "x", rankwise_vector(NULL, RANKWISE_INT8, 1), NULL), INVALID_ARGUMENT,
          "null pointer");
  REFUSED(rankwise_sum(r, "x", rankwise_vector(&one, RANKWISE_INT8, -1), NULL), INVALID_SHAPE,
          "negative");
  REFUSED(rankwise_sum(r, "x", rankwise_matrix(&one, RANKWISE_INT8, INT64_MAX, 2), NULL),
          LIMIT_EXCEEDED, "elements");
  rankwise_array deep = DOUBLES(1);
  deep.ndim = -1;
  REFUSED(rankwise_sum(r, "x", deep, NULL), INVALID_SHAPE, "ndim of -1");
  deep.ndim = RANKWISE_MAX_DIMS + 1;
  REFUSED(rankwise_sum(r, "x", deep, NULL), LIMIT_EXCEEDED, "ndim of 17");
  rankwise_array elsewhere = DOUBLES(1);
  elsewhere.on_device = 2;
  REFUSED(rankwise_sum(r, "x", elsewhere, NULL), INVALID_ARGUMENT, "on_device of 2");
  REFUSED(rankwise_sum(r, "\xff", INTS(1), NULL), INVALID_NAME, "");

  REFUSED(rankwise_collect(rows, "x", rankwise_vector(NULL, RANKWISE_TEXT, 1)), INVALID_ARGUMENT,
          "null pointer");
  REFUSED(rankwise_collect(rows, "x", in_columns(1, TEXTS("a"))), INVALID_SHAPE, "dimensions");
  REFUSED(rankwise_collect(rows, "x", rankwise_on_device(TEXTS("a"), NULL)), INVALID_ARGUMENT,
          "host memory");
  REFUSED(rankwise_collect_ragged(rows, "x", &deep, -1), INVALID_SHAPE, "-1");
  REFUSED(rankwise_collect(r, "x", INTS(1)), INVALID_ARGUMENT, "no batch");
}

static void options_that_a_call_does_not_take(void) {
#define NOT_TAKEN(option, ...) \
  REFUSED(rankwise_median(r, "x", INTS(1), WITH(.option = __VA_ARGS__)), INVALID_ARGUMENT, #option)
  NOT_TAKEN(weight, INTS(1));
  NOT_TAKEN(correction, rankwise_some(0));
  NOT_TAKEN(ignore, rankwise_some(0));
  NOT_TAKEN(average, RANKWISE_MACRO);
  NOT_TAKEN(multilabel, 1);
  NOT_TAKEN(interval, 0.95);
  NOT_TAKEN(seed, 1);
  NOT_TAKEN(resamples, 1);
  REFUSED(rankwise_auroc(r, "x", INTS(1), INTS(1), WITH(.shape = {1})), INVALID_ARGUMENT, "shape");
  REFUSED(rankwise_auroc(r, "x", INTS(1), INTS(1), WITH(.average = 5)), INVALID_ARGUMENT,
          "number 5");

  rankwise_report* made;
  REFUSED(rankwise_metrics_sync(metrics, RANKWISE_OPTIONS(call, .allow_missing = 1), &made),
          INVALID_ARGUMENT, "allow_missing");
  REFUSED(rankwise_metrics_sync(metrics, RANKWISE_OPTIONS(call, .survivors = group), &made),
          INVALID_ARGUMENT, "survivors");
  REFUSED(rankwise_metrics_save(metrics, RANKWISE_OPTIONS(call, .allow_repeats = 1), &bytes, &size),
          INVALID_ARGUMENT, "allow_repeats");
  REFUSED(
      rankwise_evaluation_save(evaluation, RANKWISE_OPTIONS(call, .keep_window = 1), &bytes, &size),
      INVALID_ARGUMENT, "keep_window");
  REFUSED(rankwise_evaluation_create(group,
                                     RANKWISE_OPTIONS(evaluation, .root = rankwise_some(1LL << 32)),
                                     &(rankwise_evaluation*){NULL}),
          INVALID_ARGUMENT, "4294967296");
}

// C lets a number or a pointer initialize the first member of a struct.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-braces"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
static void options_that_are_half_set(void) {
#define BARE(call) REFUSED(call, INVALID_ARGUMENT, "Write rankwise_some(1)")
  BARE(rankwise_classify(r, "x", INTS(1), INTS(1), 2, WITH(.ignore = 1)));
  BARE(rankwise_var(r, "x", INTS(1), WITH(.correction = 1)));
  BARE(rankwise_sum(r, "x", INTS(1), WITH(.shard = 1)));
  BARE(rankwise_metrics_sync(metrics, RANKWISE_OPTIONS(call, .step = 1), &(rankwise_report*){0}));
  BARE(rankwise_metrics_create(group, RANKWISE_OPTIONS(metrics, .shard = 1),
                               &(rankwise_metrics*){0}));
  BARE(rankwise_evaluation_create(group, RANKWISE_OPTIONS(evaluation, .size = 1),
                                  &(rankwise_evaluation*){0}));
  NOT_TAKEN(ignore, 1);
  NOT_TAKEN(correction, 1);
  NOT_TAKEN(weight, &integer);
  REFUSED(rankwise_auroc(r, "x", INTS(1), INTS(1), WITH(.shape = {0, 1})), INVALID_ARGUMENT,
          "shape");
  REFUSED(rankwise_sum(r, "x", INTS(1), WITH(.shape = {0, 1})), INVALID_SHAPE, "has a 0");
}
#pragma GCC diagnostic pop

// It records 1 under "kept" twice.
static void options_from_other_headers(void) {
  const rankwise_array x = INTS(1, 100);
  const rankwise_array mask = INTS(1, 0);
  rankwise_verb_options older = {.mask = mask, .average = -1};
  REFUSED(rankwise_sum(r, "x", x, &older), INVALID_ARGUMENT, "struct_size of 0");
  older.struct_size = UINT64_MAX - 7;
  REFUSED(rankwise_sum(r, "x", x, &older), INVALID_ARGUMENT, "struct_size");
  older.struct_size = offsetof(rankwise_verb_options, average);
  OK(rankwise_sum(r, "kept", x, &older));

  struct {
    rankwise_verb_options known;
    int64_t later;
  } newer = {.known = {.struct_size = sizeof newer, .mask = mask}};
  OK(rankwise_sum(r, "kept", x, &newer.known));
  newer.later = 1;
  REFUSED(rankwise_sum(r, "x", x, &newer.known), INVALID_ARGUMENT, "does not have");
}

static void a_refused_batch_closes_the_one_before(void) {
  rankwise_recorder* next = rows;
  REFUSED(rankwise_evaluation_batch(evaluation, DOUBLES(1), NULL, &next), INVALID_DTYPE, "");
  CHECK(next == NULL);
  REFUSED(rankwise_sum(rows, "x", INTS(1), NULL), INVALID_ARGUMENT, "no batch");
}

void test_bad_input(void) {
  OK(rankwise_group_solo(&group));
  r = rankwise_metrics_recorder(metrics = solo_metrics());
  OK(rankwise_metrics_local(metrics, &report));
  OK(rankwise_sum(r, "kept", INTS(1), NULL));
  evaluation = solo_evaluation(NULL);
  OK(rankwise_evaluation_local(evaluation, &result));
  OK(rankwise_evaluation_batch(evaluation, INTS(0), NULL, &rows));

  null_handles();
  other_null_pointers();
  bad_groups();
  bad_arrays();
  options_that_a_call_does_not_take();
  options_that_are_half_set();
  options_from_other_headers();
  a_refused_batch_closes_the_one_before();

  rankwise_report_free(report);
  OK(rankwise_metrics_sync(metrics, NULL, &report));
  OK(rankwise_report_names(report, &array));
  CHECK(same(array, TEXTS("kept")) && number(report, "kept") == 3);
  rankwise_report_free(report);
  rankwise_result_free(result);
  rankwise_evaluation_free(evaluation);
  rankwise_metrics_free(metrics);
  rankwise_group_free(group);
}
