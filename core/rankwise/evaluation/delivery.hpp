#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "rankwise/evaluation/assembly.hpp"
#include "rankwise/evaluation/roster.hpp"

namespace rankwise::detail {

/// The collected rows in one round: those that this rank sends, and then those of all ranks. It
/// borrows the pass and the roster.
class Delivery {
 public:
  /// With `streamed`, the rows of a snapshot went to the sink before it was saved.
  Delivery(const PassState& pass, const Roster& roster, std::size_t rank, bool streamed);

  /// Tells the others what write_bodies() will send.
  void announce(ValuesMessage& message) const;
  void write_bodies(Rope& out) const;

  /// Takes what all ranks have announced. Raises an agreed type_conflict or incomplete_field.
  void expect(std::span<ValuesMessage> messages, const Inbox& inbox, Faults faults);
  bool has_entries() const { return assembly_.has_entries(); }
  const Schemas& schemas() const { return assembly_.schemas(); }

  /// Reads the bodies that end the payloads, and puts their rows in the order of the result.
  Fields::Map receive(Inbox& inbox, const RowSet& all_rows);
  /// In place of receive(), where there are no entries to send.
  Fields::Map empty_fields() const { return assembly_.assemble({}); }

 private:
  const PassState& pass_;
  const Roster& roster_;
  std::size_t rank_;
  /// The rank that sends the rows of a snapshot.
  std::optional<std::size_t> snapshot_source_;
  FieldRows own_;
  FieldRows loaded_;
  Assembly assembly_{{}, Faults::raise};
};

}  // namespace rankwise::detail
