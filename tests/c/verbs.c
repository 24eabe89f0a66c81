// Each verb and each option reaches the core. The expected values are worked out by hand.
#include <math.h>
#include <string.h>

#include "checks.h"

static rankwise_report* last_report(rankwise_metrics* metrics) {
  rankwise_report* report;
  OK(rankwise_metrics_sync(metrics, NULL, &report));
  rankwise_metrics_free(metrics);
  return report;
}

static bool has_array(const rankwise_report* report, const char* name, rankwise_array expected) {
  rankwise_array array;
  return rankwise_report_array(report, name, &array) == RANKWISE_OK && same(array, expected);
}

static void verbs_of_numbers(void) {
  rankwise_metrics* metrics = solo_metrics();
  rankwise_recorder* r = rankwise_metrics_recorder(metrics);
  const rankwise_array x = DOUBLES(1, 1, 1, 9);
  OK(rankwise_sum(r, "sum", x, NULL));
  OK(rankwise_mean(r, "mean", x, NULL));
  OK(rankwise_min(r, "min", x, NULL));
  OK(rankwise_max(r, "max", x, NULL));
  OK(rankwise_count(r, "count", x, NULL));
  OK(rankwise_var(r, "var", x, NULL));
  OK(rankwise_std(r, "std", x, NULL));
  OK(rankwise_sem(r, "sem", x, NULL));
  OK(rankwise_median(r, "median", DOUBLES(8, 1, 2), NULL));
  OK(rankwise_quantile(r, "quantile", x, 0.75, NULL));
  OK(rankwise_ratio(r, "ratio", x, INTS(12, 12, 12, 12), NULL));
  OK(rankwise_correlation(r, "correlation", x, INTS(5, 5, 5, 0), NULL));
  OK(rankwise_histogram(r, "histogram", x, DOUBLES(0, 5, 10), NULL));
  OK(rankwise_covariance(r, "covariance", in_columns(2, DOUBLES(0, 0, 2, 4)), NULL));
  OK(rankwise_last(r, "last", rankwise_scalar(&(double){0.9}, RANKWISE_FLOAT64), 6, NULL));
  OK(rankwise_last(r, "last", rankwise_scalar(&(double){0.5}, RANKWISE_FLOAT64), 7, NULL));
  OK(rankwise_throughput(r, "rate", rankwise_scalar(&(int){100}, RANKWISE_INT32), 0.5, 7, NULL));

  rankwise_report* report = last_report(metrics);
  CHECK(number(report, "sum") == 12 && number(report, "mean") == 3);
  CHECK(number(report, "min") == 1 && number(report, "max") == 9 && number(report, "count") == 4);
  CHECK(number(report, "var") == 16 && number(report, "std") == 4 && number(report, "sem") == 2);
  CHECK(number(report, "median") == 2 && number(report, "quantile") == 3);
  CHECK(number(report, "ratio") == 0.25 && number(report, "correlation") == -1);
  CHECK(number(report, "last") == 0.5 && number(report, "rate") == 200);
  CHECK(has_array(report, "histogram", INTS(3, 1)));
  CHECK(has_array(report, "covariance", in_columns(2, DOUBLES(2, 4, 4, 8))));
  rankwise_report_free(report);
}

static void verbs_of_labels(void) {
  rankwise_metrics* metrics = solo_metrics();
  rankwise_recorder* r = rankwise_metrics_recorder(metrics);
  const rankwise_array guesses = INTS(1, 1, 1, 0);
  const rankwise_array labels = INTS(1, 0, 0, 0);
  OK(rankwise_classify(r, "plain", guesses, labels, 2, NULL));
  OK(rankwise_classify(r, "micro", guesses, labels, 2, WITH(.average = RANKWISE_MICRO)));
  OK(rankwise_classify(r, "macro", guesses, labels, 2, WITH(.average = RANKWISE_MACRO)));
  OK(rankwise_classify(r, "weighted", guesses, labels, 2, WITH(.average = RANKWISE_WEIGHTED)));
  OK(rankwise_classify(r, "binary", guesses, labels, 2, WITH(.average = RANKWISE_BINARY)));
  OK(rankwise_classify(r, "multi", in_columns(2, guesses), in_columns(2, labels), 2,
                       WITH(.multilabel = 1, .average = RANKWISE_MICRO)));
  OK(rankwise_classify(r, "ignoring", guesses, labels, 2, WITH(.ignore = rankwise_some(0))));
  OK(rankwise_auroc(r, "auroc", DOUBLES(3, 4, 2, 1), labels, NULL));
  OK(rankwise_average_precision(r, "ap", DOUBLES(3, 4, 2, 1), labels, NULL));
  OK(rankwise_top_k(r, "top", in_columns(3, DOUBLES(1, 2, 3, 1, 2, 3)), INTS(1, 0), 2, NULL));

  rankwise_report* report = last_report(metrics);
  // Class 0 has a precision of 1 and class 1 of a third.
  CHECK(number(report, "plain/accuracy") == 0.5 && number(report, "micro/precision") == 0.5);
  CHECK(fabs(number(report, "macro/precision") - 2.0 / 3) < 1e-15);
  CHECK(fabs(number(report, "weighted/precision") - 5.0 / 6) < 1e-15);
  CHECK(number(report, "binary/precision") == 1.0 / 3);
  CHECK(number(report, "multi/precision") == 1.0 / 3 && number(report, "ignoring/accuracy") == 1);
  CHECK(number(report, "auroc") == 2.0 / 3 && number(report, "ap") == 0.5);
  CHECK(number(report, "top") == 0.5);
  rankwise_report_free(report);
}

static void options(void) {
  rankwise_metrics* metrics = solo_metrics();
  rankwise_recorder* r = rankwise_metrics_recorder(metrics);
  const rankwise_array x = DOUBLES(1, 1, 1, 9);
  OK(rankwise_sum(r, "mask", x, WITH(.mask = INTS(1, 0, 0, 1))));
  OK(rankwise_mean(r, "weight", x, WITH(.weight = INTS(1, 1, 1, 3))));
  OK(rankwise_sum(r, "nan", DOUBLES(2, NAN), WITH(.skip_nan = 1)));
  OK(rankwise_var(r, "population", x, WITH(.correction = rankwise_some(0))));
  OK(rankwise_sum(r, "shape", in_columns(2, x), WITH(.shape = {2})));
  OK(rankwise_sum(r, "numbered", x, WITH(.by = INTS(7, 8, 8, 7))));
  OK(rankwise_sum(r, "named", x, WITH(.by = TEXTS("é", "b", "b", "b"))));
  OK(rankwise_sum(r, "named", x, WITH(.by = rankwise_scalar(&(const char*){"c"}, RANKWISE_TEXT))));

  rankwise_report* report = last_report(metrics);
  CHECK(number(report, "mask") == 10 && number(report, "weight") == 5);
  CHECK(number(report, "nan") == 2 && number(report, "population") == 12);
  CHECK(has_array(report, "shape", DOUBLES(2, 10)));
  CHECK(number(report, "numbered/7") == 10 && number(report, "numbered/8") == 2);
  CHECK(number(report, "named/é") == 1 && number(report, "named/c") == 12);
  rankwise_report_free(report);
}

static void dtypes(void) {
  const struct {
    rankwise_array array;
    double sum;
  } cases[] = {
      {VECTOR(bool, RANKWISE_BOOL, true, false, true), 2},
      {VECTOR(int8_t, RANKWISE_INT8, -3, 1), -2},
      {VECTOR(int16_t, RANKWISE_INT16, -300, 1), -299},
      {VECTOR(int32_t, RANKWISE_INT32, -70000, 1), -69999},
      {VECTOR(int64_t, RANKWISE_INT64, -5000000000, 1), -4999999999},
      {VECTOR(uint8_t, RANKWISE_UINT8, 255, 1), 256},
      {VECTOR(uint16_t, RANKWISE_UINT16, 65535, 1), 65536},
      {VECTOR(uint32_t, RANKWISE_UINT32, 4294967295, 1), 4294967296},
      {VECTOR(uint64_t, RANKWISE_UINT64, 5000000000, 1), 5000000001},
      {VECTOR(uint16_t, RANKWISE_FLOAT16, 0x3c00, 0x3800), 1.5},
      {VECTOR(uint16_t, RANKWISE_BFLOAT16, 0x3f80, 0x3f00), 1.5},
      {VECTOR(float, RANKWISE_FLOAT32, 1e30F, 1.5F, -1e30F), 1.5},
      {VECTOR(double, RANKWISE_FLOAT64, 1e300, 1.5, -1e300), 1.5},
  };
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    rankwise_metrics* metrics = solo_metrics();
    OK(rankwise_sum(rankwise_metrics_recorder(metrics), "x", cases[i].array, NULL));
    rankwise_report* report = last_report(metrics);
    CHECK(number(report, "x") == cases[i].sum);
    rankwise_report_free(report);
  }
}

static void reports(void) {
  rankwise_metrics* metrics = solo_metrics();
  rankwise_recorder* r = rankwise_metrics_recorder(metrics);
  OK(rankwise_sum(r, "tokens", INTS(INT64_MAX - 1, 1), NULL));
  OK(rankwise_mean(r, "loss", DOUBLES(1, 2), NULL));
  OK(rankwise_mean(r, "empty", rankwise_vector(NULL, RANKWISE_FLOAT32, 0), NULL));

  rankwise_report* report = last_report(metrics);
  int64_t integer;
  rankwise_array names;
  const char* json;
  OK(rankwise_report_integer(report, "tokens", &integer));
  CHECK(integer == INT64_MAX);
  OK(rankwise_report_count(report, "loss", &integer));
  CHECK(integer == 2);
  OK(rankwise_report_names(report, &names));
  OK(rankwise_report_names(report, &(rankwise_array){0}));  // The first list stays valid.
  CHECK(same(names, TEXTS("loss", "tokens")));
  OK(rankwise_report_json(report, &json));
  CHECK(strstr(json, "{\"loss\":1.5,\"tokens\":9223372036854775807}") != NULL);
  REFUSED(rankwise_report_get(report, "empty", &(double){0}), UNKNOWN_NAME, "or there were none");
  CHECK(strcmp(rankwise_last_error()->name, "unknown_name") == 0);
  REFUSED(rankwise_report_integer(report, "loss", &integer), INVALID_DTYPE, "");
  REFUSED(rankwise_report_array(report, "loss", &names), UNKNOWN_NAME, "no array");
  rankwise_report_free(report);
}

void test_verbs(void) {
  verbs_of_numbers();
  verbs_of_labels();
  options();
  dtypes();
  reports();
}
