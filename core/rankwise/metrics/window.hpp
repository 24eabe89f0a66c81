#pragma once

#include <cstdint>
#include <optional>

#include "rankwise/data/backlog.hpp"
#include "rankwise/metrics/metric_table.hpp"
#include "rankwise/protocol/group.hpp"

namespace rankwise::detail {

/// What one rank has recorded and not yet shared.
struct Window final : Recorder {
  Window(const Group& group, std::optional<std::int64_t> usual_shard)
      : backlog(group.options().backlog_bytes, group.options().timeout), shard(usual_shard) {}

  void record(const Recording& recording) override {
    if (recording.says_nothing()) return;
    carried.check_verb(recording.name, recording.verb);
    backlog.make_room(recording.inputs);
    Metric& metric =
        table.open({recording.name, recording.verb, recording.shard ? recording.shard : shard});
    if (backlog.can_skip(recording.inputs)) {
      metric.add(recording);
      return;
    }
    backlog.add(recording.name, recording.inputs,
                [&metric, recording](std::string_view name, Backlog::Inputs arrived) {
                  metric.add(recording.with(name, arrived));
                });
  }

  MetricTable table;
  MetricTable carried;  // Merged over ranks: the totals as of the last reset, or a snapshot.
  Backlog backlog;
  std::optional<std::int64_t> shard;
};

}  // namespace rankwise::detail
