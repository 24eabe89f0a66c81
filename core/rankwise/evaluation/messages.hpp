// What the ranks tell one another in a round. Each message lists its members once, in the order of
// the wire, and encode() and decode() both follow that list.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "rankwise/evaluation/row_fields.hpp"
#include "rankwise/metrics/task_keys.hpp"
#include "rankwise/numeric/term.hpp"
#include "rankwise/protocol/frame.hpp"

namespace rankwise::detail {

/// A finish or a save.
struct ClosingCall {
  Operation operation = Operation::finish_ids;
  std::string label{};
  std::optional<std::int64_t> step{};

  Call call() const { return {operation, label, step}; }
  static auto members(auto& self) { return std::tie(self.operation, self.label, self.step); }
};

/// The snapshot that a rank has loaded, until a flush has settled its rows.
struct LoadedSnapshot {
  std::uint64_t checksum = 0;
  ByField<RowsSummary> fields{};
  std::int64_t repeats = 0;
  /// It has neither metrics nor fields.
  bool is_blank = false;
  /// A RowSet and its text ids. All ranks have the same, so only one is parsed.
  ByteSpan rows{};

  bool has_entries() const { return !fields.empty() && fields.begin()->second.size > 0; }
  static auto members(auto& self) {
    return std::tie(self.checksum, self.fields, self.repeats, self.is_blank, self.rows);
  }
};

/// From a rank that has absorbed states. A flush leaves the keys out.
struct AbsorbedMessage {
  /// The rows that were dropped before they came to its ledger.
  std::int64_t repeats = 0;
  TaskKeys keys{};
  TaskKeys loaded_keys{};

  static auto members(auto& self) { return std::tie(self.repeats, self.keys, self.loaded_keys); }
};

/// One number for each metric, key and field of one row.
using RowDigest = std::map<std::string, Term>;

/// The first message of a round. The rank's ledger follows it.
struct IdsMessage {
  bool has_fields = false;
  bool allow_repeats = false;
  /// In a flush: the call that this rank has come to, and serves the others' flushes from.
  std::optional<ClosingCall> closing{};
  std::optional<LoadedSnapshot> loaded{};
  bool has_records = false;
  bool has_metrics = false;
  /// The numbers of the batches that hold nothing.
  std::vector<std::int64_t> untouched{};
  std::vector<std::int64_t> rolled_back{};
  std::vector<std::string> doubts{};
  /// As in Evaluation::fingerprint: the digest for each key.
  std::map<std::int64_t, std::int64_t> fingerprints{};
  /// From a rank with a shard: how many elements each metric and key has got since the last flush.
  std::map<std::string, std::int64_t> counts{};
  std::optional<AbsorbedMessage> absorbed{};

  static auto members(auto& self) {
    return std::tie(self.has_fields, self.allow_repeats, self.closing, self.loaded,
                    self.has_records, self.has_metrics, self.untouched, self.rolled_back,
                    self.doubts, self.fingerprints, self.counts, self.absorbed);
  }
};

/// The second. Without a root, the rows that it announces follow it.
struct ValuesMessage {
  /// What write_tables wrote.
  ByteSpan tables{};
  ByField<RowsSummary> fields{};
  /// From the one rank that sends the rows of the snapshot.
  ByField<RowsSummary> loaded_fields{};
  /// Of this rank's rows among the suspects.
  std::vector<RowDigest> digests{};
  /// The metrics that some batch of this rank has lost to discard().
  std::vector<std::string> discarded{};

  static auto members(auto& self) {
    return std::tie(self.tables, self.fields, self.loaded_fields, self.digests, self.discarded);
  }
};

/// What opens a save on a new group.
struct SurvivorMessage {
  /// In the evaluation's own group.
  std::int64_t rank = 0;
  /// As in PassState.
  std::int64_t began_at = 0;
  std::int64_t finished_at = 0;
  std::int64_t flushes = 0;
  /// It has loaded a snapshot with the entries of its fields.
  bool has_loaded_entries = false;
  /// RowSets, one after another: the settled rows whose metrics this rank holds.
  ByteSpan held_rows{};

  static auto members(auto& self) {
    return std::tie(self.rank, self.began_at, self.finished_at, self.flushes,
                    self.has_loaded_entries, self.held_rows);
  }
};

void encode(Writer& out, const SurvivorMessage& message);
void encode(Writer& out, const IdsMessage& message);
void encode(Writer& out, const ValuesMessage& message);
/// The message borrows from the reader's bytes.
void decode(Reader& in, SurvivorMessage& message);
void decode(Reader& in, IdsMessage& message);
void decode(Reader& in, ValuesMessage& message);

}  // namespace rankwise::detail
