#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rankwise/data/row_slices.hpp"
#include "rankwise/evaluation/ledger.hpp"

namespace rankwise::detail {

template <class T>
using ByField = std::map<std::string, T, std::less<>>;
using Schemas = ByField<std::optional<Schema>>;

/// The rows that one rank, or a snapshot, brings to a round. It borrows them.
struct FieldRows {
  ByField<RowsSummary> summaries;
  ByField<RowSlices> rows;

  void add(const std::string& name, const std::optional<Schema>& schema, RowSlices slices);
  void write_bodies(Rope& out) const;
};

/// The rows that one rank has collected, by field.
class RowFields {
 public:
  /// `entries` has one for each row of the batch. Raises an InputError, and changes nothing, if the
  /// batch cannot have them.
  void add(std::string_view name, const Rows& entries, const BatchSpan& batch);
  /// Raises what add() would for any of these fields, in a new batch.
  void check(const ByField<Rows>& fields) const;
  void discard(std::string_view name) { fields_.erase(std::string(name)); }
  void roll_back(const BatchSpan& batch);
  bool empty() const { return fields_.empty(); }

  /// Frees the rows, which are settled. If any were kept, `kept` has their fields, and later rows
  /// can have no others.
  void settle(const std::optional<Schemas>& kept);
  Schemas schemas() const;

  /// The entries of the rows that are kept, in the order in which their batches were started.
  FieldRows select(const std::vector<bool>& kept) const;

 private:
  struct Entries {
    BatchSpan batch;
    Rows rows;
  };
  struct Field {
    std::optional<Schema> schema{};  // Once a batch has had rows.
    std::optional<Schema> settled_schema{};
    std::map<std::int64_t, Entries> by_batch{};
  };

  void check_new_field(std::string_view name, std::size_t in_use) const;

  ByField<Field> fields_;
  bool closed_ = false;
};

}  // namespace rankwise::detail
