#pragma once

#include <cstdint>
#include <optional>

#include "rankwise/evaluation/result.hpp"
#include "rankwise/evaluation/row_fields.hpp"
#include "rankwise/evaluation/text_ids.hpp"
#include "rankwise/metrics/metric_table.hpp"
#include "rankwise/metrics/task_keys.hpp"

namespace rankwise::detail {

/// What the snapshot of an evaluation holds: an unfinished pass, merged over ranks.
struct Progress {
  std::string name;
  std::optional<std::int64_t> size;
  /// Its rows have gone to a sink.
  bool streamed;
  std::int64_t repeats;
  SortedRows sorted;
  MetricTable metrics;
  /// Each has an entry for each of the rows, in dataset order; or none, where they went to a sink
  /// or are in the snapshot of the root.
  Fields::Map fields{};
  Texts warnings{};
  /// Of the states that were absorbed.
  TaskKeys keys{};

  // These describe the snapshot that it was read from.

  /// It had neither metrics nor fields.
  bool is_blank = false;
  /// Of all but its fields, and so the same on every rank.
  std::uint64_t checksum = 0;
  std::uint32_t format = 0;

  bool has_entries() const;
  Schemas schemas() const;
  void write_text_ids(Writer& out) const;
  Bytes to_snapshot() const;
  /// Raises invalid_snapshot or newer_snapshot.
  static Progress of_snapshot(ByteSpan snapshot);
};

}  // namespace rankwise::detail
