#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "checks.h"

void check_at(const char* file, int line, const char* code, bool holds) {
  if (holds) return;
  fprintf(stderr, "%s:%d: %s\nThe last error was %s: %s\n", file, line, code,
          rankwise_last_error()->name, rankwise_last_error()->message);
  _Exit(1);
}

bool failed_with(rankwise_status status, rankwise_status expected, int kind, const char* words) {
  const rankwise_error* error = rankwise_last_error();
  return status == expected && error->status == expected && error->kind == kind &&
         strstr(error->message, words) != NULL;
}

rankwise_array in_columns(int64_t columns, rankwise_array vector) {
  return rankwise_matrix(vector.data, vector.dtype, vector.shape[0] / columns, columns);
}

bool same(rankwise_array left, rankwise_array right) {
  if (left.dtype != right.dtype || left.ndim != right.ndim) return false;
  size_t count = 1;
  for (int i = 0; i < left.ndim; i++) {
    if (left.shape[i] != right.shape[i]) return false;
    count *= (size_t)left.shape[i];
  }
  if (left.dtype != RANKWISE_TEXT)
    return memcmp(left.data, right.data, count * (left.dtype == RANKWISE_UINT8 ? 1 : 8)) == 0;
  for (size_t i = 0; i < count; i++) {
    if (strcmp(((const char* const*)left.data)[i], ((const char* const*)right.data)[i]) != 0)
      return false;
  }
  return true;
}

double number(const rankwise_report* report, const char* name) {
  double value = NAN;
  rankwise_report_get(report, name, &value);
  return value;
}

rankwise_metrics* solo_metrics(void) {
  rankwise_group* group;
  rankwise_metrics* metrics;
  OK(rankwise_group_solo(&group));
  OK(rankwise_metrics_create(group, NULL, &metrics));
  rankwise_group_free(group);
  return metrics;
}

rankwise_evaluation* solo_evaluation(const rankwise_evaluation_options* options) {
  rankwise_group* group;
  rankwise_evaluation* evaluation;
  OK(rankwise_group_solo(&group));
  OK(rankwise_evaluation_create(group, options, &evaluation));
  rankwise_group_free(group);
  return evaluation;
}

static struct {
  int size;
  void (*program)(rankwise_group* group);
  pthread_barrier_t barrier;
  const void* sent[4];
} world;

static int all_gather(void* rank, const void* mine, size_t size, void* all, int64_t timeout_ms) {
  CHECK(size > 0 && timeout_ms > 0);
  world.sent[*(int*)rank] = mine;
  pthread_barrier_wait(&world.barrier);
  for (int i = 0; i < world.size; i++) memcpy((char*)all + (size_t)i * size, world.sent[i], size);
  pthread_barrier_wait(&world.barrier);
  return 0;
}

static void* run_rank(void* rank) {
  // Each thread has a last error of its own.
  CHECK(rankwise_last_error()->status == RANKWISE_OK && *rankwise_last_error()->message == '\0');
  rankwise_group* group;
  OK(rankwise_group_from_callback(*(int*)rank, world.size, all_gather, rank, NULL, &group));
  CHECK(rankwise_group_rank(group) == *(int*)rank && rankwise_group_size(group) == world.size);
  world.program(group);
  rankwise_group_free(group);
  return NULL;
}

void on_ranks(int count, void (*program)(rankwise_group* group)) {
  int ranks[] = {0, 1, 2, 3};
  pthread_t threads[4];
  world.size = count;
  world.program = program;
  pthread_barrier_init(&world.barrier, NULL, (unsigned)count);
  for (int i = 0; i < count; i++)
    CHECK(pthread_create(&threads[i], NULL, run_rank, &ranks[i]) == 0);
  for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
  pthread_barrier_destroy(&world.barrier);
}

// The thread's own objects are destroyed by now.
static void fail_at_exit(void) {
  CHECK(failed_with(RANKWISE_INVALID_ARGUMENT, RANKWISE_INVALID_ARGUMENT, RANKWISE_LOCAL_ERROR,
                    "NULL was given"));
  rankwise_metrics* metrics = solo_metrics();
  REFUSED(rankwise_sum(rankwise_metrics_recorder(metrics), "", INTS(1), NULL), INVALID_NAME, "");
  rankwise_metrics_free(metrics);
}

int main(void) {
  CHECK(atexit(fail_at_exit) == 0);
  CHECK(rankwise_version() == EXPECTED_VERSION);
  test_bad_input();
  test_verbs();
  test_metrics();
  test_evaluations();
  REFUSED(rankwise_group_fail(NULL, "why"), INVALID_ARGUMENT, "NULL was given");
}
