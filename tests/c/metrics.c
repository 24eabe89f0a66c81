// Metrics on several ranks, their snapshots, and each kind of error.
#include <string.h>

#include "checks.h"

static double synced(rankwise_metrics* metrics, const rankwise_call_options* options,
                     const char* name) {
  rankwise_report* report;
  OK(rankwise_metrics_sync(metrics, options, &report));
  const double value = number(report, name);
  rankwise_report_free(report);
  return value;
}

static void windows_and_snapshots(rankwise_group* group) {
  rankwise_metrics* metrics;
  OK(rankwise_metrics_create(group, NULL, &metrics));
  rankwise_recorder* r = rankwise_metrics_recorder(metrics);
  const rankwise_array mine = INTS(rankwise_group_rank(group) + 1);
  OK(rankwise_sum(r, "sum", mine, NULL));
  OK(rankwise_total(r, "total", mine, NULL));
  CHECK(synced(metrics, RANKWISE_OPTIONS(call, .keep_window = 1), "sum") == 6);
  CHECK(synced(metrics, NULL, "sum") == 6);
  OK(rankwise_sum(r, "sum", INTS(1), NULL));
  CHECK(synced(metrics, NULL, "sum") == 3);
  OK(rankwise_total(r, "total", mine, NULL));
  OK(rankwise_metrics_discard(metrics, NULL));

  const void* bytes;
  size_t size;
  OK(rankwise_metrics_save(metrics, NULL, &bytes, &size));
  rankwise_metrics* alone = solo_metrics();
  OK(rankwise_metrics_load(alone, bytes, size));
  REFUSED(rankwise_metrics_load(alone, bytes, size - 1), INVALID_SNAPSHOT, "");
  CHECK(synced(alone, NULL, "total") == 6);
  rankwise_metrics_free(alone);
  rankwise_metrics_free(metrics);
}

static void replicas(rankwise_group* group) {
  const rankwise_optional pair = rankwise_some(rankwise_group_rank(group) / 2);
  rankwise_metrics* metrics;
  OK(rankwise_metrics_create(group, RANKWISE_OPTIONS(metrics, .shard = pair), &metrics));
  rankwise_recorder* r = rankwise_metrics_recorder(metrics);
  OK(rankwise_sum(r, "pairs", INTS(5), NULL));
  CHECK(synced(metrics, NULL, "pairs") == 10);
  OK(rankwise_sum(r, "all", INTS(5), WITH(.shard = rankwise_some(0))));
  CHECK(synced(metrics, NULL, "all") == 5);
  rankwise_metrics_free(metrics);
}

static void agreed_errors(rankwise_group* group) {
  const int rank = rankwise_group_rank(group);
  rankwise_metrics* metrics;
  rankwise_report* report;
  OK(rankwise_metrics_create(group, NULL, &metrics));
  rankwise_recorder* r = rankwise_metrics_recorder(metrics);
  OK(rankwise_sum(r, "kept", INTS(1), NULL));
  FAILS(
      rankwise_metrics_sync(metrics, RANKWISE_OPTIONS(call, .step = rankwise_some(rank)), &report),
      CALL_MISMATCH, AGREED, "step 0");
  FAILS(rankwise_metrics_sync(metrics, RANKWISE_OPTIONS(call, .label = rank ? "a" : "b"), &report),
        CALL_MISMATCH, AGREED, "\"b\"");

  OK((rank == 0 ? rankwise_sum : rankwise_max)(r, "x", INTS(1), NULL));
  FAILS(rankwise_metrics_sync(metrics, NULL, &report), KIND_CONFLICT, AGREED, "\"x\"");
  CHECK(report == NULL);
  OK(rankwise_metrics_discard(metrics, "x"));

  if (rank == 2) {
    REFUSED(rankwise_sum(r, "x", INTS(1, 2), WITH(.mask = INTS(1))), INVALID_SHAPE, "The mask");
    OK(rankwise_group_fail(group, rankwise_last_error()->message));
  } else {
    FAILS(rankwise_metrics_sync(metrics, NULL, &report), RANK_FAILED, AGREED, "The mask of");
    CHECK(rankwise_last_error()->rank_count == 1 && rankwise_last_error()->ranks[0] == 2);
  }
  CHECK(synced(metrics, NULL, "kept") == 3);
  rankwise_metrics_free(metrics);
}

static int broken_all_gather(void* timeout_seen, const void* mine, size_t size, void* all,
                             int64_t timeout_ms) {
  memcpy(all, mine, size);
  *(int64_t*)timeout_seen = timeout_ms;
  return 17;
}

static void a_failed_callback_loses_nothing(void) {
  const rankwise_group_options* options =
      RANKWISE_OPTIONS(group, .timeout_ms = 4321, .fail_timeout_ms = 1234, .backlog_bytes = 1);
  int64_t timeout_ms = 0;
  rankwise_group* group;
  rankwise_metrics* metrics;
  rankwise_report* report;
  OK(rankwise_group_from_callback(0, 2, broken_all_gather, &timeout_ms, options, &group));
  FAILS(rankwise_group_fail(group, "why"), TRANSPORT_FAILED, TRANSPORT, "callback returned 17");
  CHECK(timeout_ms == 1234);
  rankwise_group_free(group);

  OK(rankwise_group_from_callback(0, 2, broken_all_gather, &timeout_ms, options, &group));
  OK(rankwise_metrics_create(group, NULL, &metrics));
  OK(rankwise_sum(rankwise_metrics_recorder(metrics), "x", INTS(4), NULL));
  FAILS(rankwise_metrics_sync(metrics, NULL, &report), TRANSPORT_FAILED, TRANSPORT, "returned 17");
  CHECK(timeout_ms == 4321);
  FAILS(rankwise_metrics_sync(metrics, NULL, &report), GROUP_CLOSED, TRANSPORT, "returned 17");
  OK(rankwise_metrics_local(metrics, &report));
  CHECK(number(report, "x") == 4);
  rankwise_report_free(report);
  rankwise_group_free(group);

  const void* bytes;
  size_t size;
  OK(rankwise_group_solo(&group));
  OK(rankwise_metrics_save(metrics, RANKWISE_OPTIONS(call, .survivors = group), &bytes, &size));
  rankwise_metrics* next = solo_metrics();
  OK(rankwise_metrics_load(next, bytes, size));
  CHECK(synced(next, NULL, "x") == 4);
  rankwise_metrics_free(next);
  rankwise_metrics_free(metrics);
  rankwise_group_free(group);
}

void test_metrics(void) {
  on_ranks(3, windows_and_snapshots);
  on_ranks(4, replicas);
  on_ranks(3, agreed_errors);
  a_failed_callback_loses_nothing();
}
