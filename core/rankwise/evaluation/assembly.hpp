#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "rankwise/evaluation/result.hpp"
#include "rankwise/evaluation/row_fields.hpp"
#include "rankwise/evaluation/selection.hpp"

namespace rankwise::detail {

/// Puts the fields of several sources in dataset order. Whatever can be wrong with them shows in
/// their summaries, so that ranks that never see the rows reach the same verdict.
class Assembly {
 public:
  /// A rank's own rows, or those of the snapshot that it has loaded.
  struct Source {
    int rank;
    bool is_snapshot;
    /// How many entries each of its fields must have.
    std::int64_t rows_owed;
    FieldRows fields;
  };

  /// Raises an agreed type_conflict or incomplete_field. The sources need only their summaries.
  Assembly(std::vector<Source> sources, Faults faults);

  bool has_entries() const;
  const Schemas& schemas() const { return schemas_; }

  /// Each gives a source its rows, which must stay where they are until assemble().
  void read_rows(std::size_t source, Reader& in);
  void set_rows(std::size_t source, const FieldRows& own) {
    sources_[source].fields.rows = own.rows;
  }
  Fields::Map assemble(std::span<const Selection::Pick> picks) const;

 private:
  void add_field(const std::string& name, Faults faults);

  std::vector<Source> sources_;
  Schemas schemas_;  // Of the complete fields.
  std::deque<Rows> borrowed_;
};

}  // namespace rankwise::detail
