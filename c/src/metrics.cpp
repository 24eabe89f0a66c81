#include "handles.hpp"

using namespace rankwise;
using namespace rankwise::c;

namespace {

Metrics& metrics_of(rankwise_metrics* metrics) { return required(metrics, "the metrics").metrics; }

}  // namespace

rankwise_status rankwise_metrics_create(const rankwise_group* group,
                                        const rankwise_metrics_options* options,
                                        rankwise_metrics** metrics) {
  return create(metrics, [&] {
    rankwise_metrics_options given = read_options(options);
    return Metrics(required(group, "the group").group, {.shard = take_optional(given.shard)});
  });
}

rankwise_recorder* rankwise_metrics_recorder(rankwise_metrics* metrics) {
  return metrics != nullptr ? &metrics->recorder : nullptr;
}

rankwise_status rankwise_metrics_sync(rankwise_metrics* metrics,
                                      const rankwise_call_options* options,
                                      rankwise_report** report) {
  return create(report, [&] {
    return metrics_of(metrics).sync(call_options<SyncOptions>(read_options(options)));
  });
}

rankwise_status rankwise_metrics_local(rankwise_metrics* metrics, rankwise_report** report) {
  return create(report, [&] { return metrics_of(metrics).local(); });
}

rankwise_status rankwise_metrics_discard(rankwise_metrics* metrics, const char* name) {
  return status_of(
      [&] { name != nullptr ? metrics_of(metrics).discard(name) : metrics_of(metrics).discard(); });
}

rankwise_status rankwise_metrics_save(rankwise_metrics* metrics,
                                      const rankwise_call_options* options, const void** bytes,
                                      size_t* size) {
  return status_of([&] {
    Metrics& source = metrics_of(metrics);
    save_into<CallOptions>(metrics->snapshot, source, options, bytes, size);
  });
}

rankwise_status rankwise_metrics_load(rankwise_metrics* metrics, const void* bytes, size_t size) {
  return status_of([&] { metrics_of(metrics).load(snapshot_at(bytes, size)); });
}

void rankwise_metrics_free(rankwise_metrics* metrics) { delete metrics; }
