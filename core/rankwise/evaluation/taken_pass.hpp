// A pass as a value: what Evaluation::take gives. It keeps each row's states apart, as a pass by
// ids does, so that a copy can be dropped wherever it meets the first.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "rankwise/evaluation/evaluation.hpp"
#include "rankwise/evaluation/pass_state.hpp"

namespace rankwise::detail {

/// Raises invalid_argument under a plan, which keeps no state for each row.
void require_own_ids(const EvaluationOptions& options);

/// The bytes of a TakenPass. Raises an InputError for what finish() would refuse in these rows.
Bytes write_taken(PassState& pass, const EvaluationOptions& options, int rank);

/// It borrows from its bytes.
struct TakenPass {
  struct Row {
    RowName name;
    std::size_t task;
  };
  struct RowState {
    std::string_view metric;
    std::size_t row;
    ByteSpan state;
  };

  std::string_view name;
  std::optional<std::int64_t> size;
  std::optional<std::int64_t> parts;
  bool has_text_ids = false;
  /// Nothing was recorded or rolled back, so the pass may be one that only counts ids.
  bool is_blank = false;
  std::int64_t repeats = 0;
  /// As in Absorbed.
  std::vector<Texts> tasks;
  std::vector<Row> rows;
  std::vector<RowName> unrecorded;
  /// Without elements: only names, verbs and dtypes.
  MetricTable metrics;
  std::vector<RowState> states;
  /// Each has an entry for each row.
  Fields::Map fields;
  Texts doubts;
  /// The metrics that some batch has lost to discard().
  Texts discarded;

  /// Raises invalid_snapshot or newer_snapshot.
  static TakenPass read(ByteSpan bytes);
};

}  // namespace rankwise::detail
