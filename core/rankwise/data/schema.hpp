// The whole type of some rows, and which rows can be put together.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rankwise/base/wire.hpp"
#include "rankwise/data/rows.hpp"

namespace rankwise::detail {

struct Schema {
  struct Column;

  // Not an aggregate, because Clang wants Column complete where `columns` is initialised.
  explicit Schema(RowType of_rows, bool are_tensors = false, std::optional<RowType> of_arrays = {});

  RowType type;
  bool tensors;
  /// For objects: the type of the rows that are arrays. Arrays of two types conflict, and that must
  /// not depend on whether an object happened to lie in their batch.
  std::optional<RowType> arrays;
  std::vector<Column> columns;
};

struct Schema::Column {
  std::string name;
  Rows::Column::Key key;
  Schema schema;
};

/// The type that arrays like these bind a list of objects to. Plain scalars, which are no tensors,
/// are numbers like any other there, and bind it to none.
std::optional<RowType> binding_type(const RowType& type, bool tensors);

/// A dtype and a number of dimensions.
RowType read_array_type(Reader& in);

/// Rows that are empty may have none.
std::optional<Schema> schema_of(const Rows& rows);
/// What holds the rows of both, unless they conflict. Objects hold any rows but records.
std::optional<Schema> common_schema(const Schema& left, const Schema& right);
/// As in: {"tokens": 1-d int64 arrays, "text": text}.
std::string to_string(const Schema& schema);

/// What some rows are, without their elements.
struct RowsSummary {
  std::optional<Schema> schema{};
  std::int64_t size = 0;

  void write(Writer& out) const;
  static RowsSummary read(Reader& in);
};

struct HeldRows {
  int rank;
  const RowsSummary* summary;
};

/// The common schema of the ranks' rows. Raises an agreed type_conflict if there is none; `what`
/// names the rows in it.
std::optional<Schema> agree_on_schema(std::span<const HeldRows> held, std::string_view what);

}  // namespace rankwise::detail
