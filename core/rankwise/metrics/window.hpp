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

  void record(const VerbCall& call) override {
    if (call.says_nothing()) return;
    carried.check_verb(call.name, call.verb);
    backlog.make_room(call.inputs);
    const Heading heading{call.name, call.verb, call.shard ? call.shard : shard};
    if (unreported) unreported->open(heading);  // The two tables may have to merge.
    Metric& metric = table.open(heading);
    if (backlog.can_skip(call.inputs)) {
      metric.add(call);
      return;
    }
    backlog.add(call.name, call.inputs,
                [&metric, call](std::string_view name, Backlog::Inputs arrived) {
                  metric.add(call.with(name, arrived));
                });
  }

  MetricTable table;
  MetricTable carried;  // Merged over ranks: the totals as of the last reset, or a snapshot.
  /// What this rank sent in a resetting sync whose report it did not get. Other ranks may have.
  std::optional<MetricTable> unreported{};
  Backlog backlog;
  std::optional<std::int64_t> shard;
};

}  // namespace rankwise::detail
