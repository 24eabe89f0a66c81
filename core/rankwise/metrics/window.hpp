#pragma once

#include <cstdint>
#include <optional>

#include "rankwise/data/backlog.hpp"
#include "rankwise/metrics/metric_table.hpp"
#include "rankwise/metrics/task_keys.hpp"
#include "rankwise/protocol/group.hpp"

namespace rankwise::detail {

/// What one rank has recorded and not yet shared. Its backlog points into it, so it never moves.
class Window final : public Recorder {
 public:
  Window(const Group& group, std::optional<std::int64_t> usual_shard)
      : backlog(group.options().backlog_bytes, group.options().timeout), shard(usual_shard) {}

  void record(const VerbCall& call) override { record(call, nullptr); }
  /// `partner` is a table that this one may have to merge with. It gets the name too.
  void record(const VerbCall& call, MetricTable* partner) {
    if (call.says_nothing()) return;
    backlog.make_room(call.inputs);
    if (partner != nullptr) partner->open(heading_of(call));
    add(call);
  }

  /// Takes over all that another window has. It does not wait for the device.
  void take_over(std::unique_ptr<Window> other) {
    table.merge(other->table);
    keys.add(other->keys);
    other->heir_ = this;
    other->backlog.pass_on();
  }

  void discard() {
    backlog.discard();
    table.clear();
    keys.clear();
  }

  MetricTable table;
  /// Of the states that it has absorbed.
  TaskKeys keys;
  Backlog backlog;
  std::optional<std::int64_t> shard;

 private:
  Heading heading_of(const VerbCall& call) const {
    return {call.name, call.verb, call.shard ? call.shard : shard};
  }

  void add(const VerbCall& call) {
    Metric& metric = table.open(heading_of(call));
    if (backlog.can_skip(call.inputs)) {
      metric.add(call);
      return;
    }
    backlog.add(call.name, call.inputs,
                [this, &metric, call](std::string_view name, Backlog::Inputs inputs) {
                  const VerbCall kept = call.with(name, inputs);
                  heir_ != nullptr ? heir_->add(kept) : metric.add(kept);
                });
  }

  Window* heir_ = nullptr;
};

}  // namespace rankwise::detail
