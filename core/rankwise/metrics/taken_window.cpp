#include "rankwise/metrics/taken_window.hpp"

#include "rankwise/base/error.hpp"
#include "rankwise/base/snapshot.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise::detail {
namespace {

// Two states of one shard may be replicas, or one worker's windows of two tasks.
[[noreturn]] void refuse_shard(const std::string& owner) {
  throw InputError(ErrorCode::invalid_argument,
                   concat(owner,
                          " has a shard, but states cannot tell replicas apart. Use a Metrics "
                          "without shards, and either take() on one replica only, or absorb() the "
                          "replicas' states under one key."));
}

[[noreturn]] void refuse_throughput(std::string_view name) {
  throw InputError(
      ErrorCode::invalid_argument,
      concat(quote(name),
             " is a throughput, but states cannot tell which tasks ran side by side and which one "
             "after another. Record it on the driver, with the tasks' amounts and the driver's own "
             "seconds. Here, discard(",
             quote(name), ") and take() again."));
}

std::optional<std::string> first_seen(const TaskKeys& keys, const Window& window,
                                      const Books& books) {
  std::optional<std::string> key = window.keys.first_shared(keys);
  if (!key) key = books.unreported_keys.first_shared(keys);
  return key ? key : books.counted.first_shared(keys);
}

}  // namespace

void require_real_counts(const Metric& metric, const Reader& in) {
  metric.for_each_state("", [&in](const std::string& /*result*/, const MetricState& state) {
    in.require(state.count() <= limits::elements && state.skipped() <= limits::elements,
               "a number is out of range");
  });
}

Bytes take_window(Window& window, const Books& books) {
  window.table.for_each([](const Heading& heading, const Metric& /*metric*/) {
    if (heading.shard) refuse_shard(quote(heading.name));
    if (heading.verb.kind == Kind::throughput) refuse_throughput(heading.name);
  });
  if (books.unreported && !(books.unreported->empty() && books.unreported_keys.empty())) {
    throw InputError(ErrorCode::invalid_argument,
                     "This rank's last sync gave no report, and other ranks may have counted its "
                     "window. Settle that before take(): sync again, or save with the survivors.");
  }
  window.backlog.drain();
  Writer out = start_snapshot(SnapshotOf::taken_metrics);
  window.table.write(out);
  window.keys.write(out);
  Bytes state = finish_snapshot(out.take());
  window.table.clear();
  window.keys.clear();
  return state;
}

bool absorb_window(Window& window, const Books& books, ByteSpan state,
                   std::optional<std::string_view> key) {
  if (window.shard) refuse_shard("This Metrics");
  TaskKeys given;
  if (key) {
    check_name(*key, "key");
    given.add(*key);
  }
  Reader in = open_snapshot(state, SnapshotOf::taken_metrics);
  const MetricTable table = MetricTable::load(in);
  table.for_each(
      [&in](const Heading& /*heading*/, const Metric& metric) { require_real_counts(metric, in); });
  const TaskKeys inner = TaskKeys::read(in);
  in.require_end();

  if (first_seen(given, window, books)) return false;
  if (const std::optional<std::string> twice = first_seen(inner, window, books)) {
    throw InputError(
        ErrorCode::repeated_id,
        concat("The state includes the task with the key ", quote(*twice),
               ", which counts here already, and merged values cannot be taken apart. Nothing was "
               "absorbed, so run the state's other tasks again. Give different tasks different "
               "keys, and have one node absorb every try of a task before it calls take(). To "
               "drop a whole state that comes twice, give it a key too."));
  }
  window.table.check_merge(table);
  books.carried.check_merge(table);
  if (books.unreported) books.unreported->check_merge(table);
  window.table.merge(table);
  window.keys.add(inner);
  window.keys.add(given);
  return true;
}

}  // namespace rankwise::detail
