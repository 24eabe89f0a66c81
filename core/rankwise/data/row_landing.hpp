// Rows that are made before their elements have arrived, so that those are copied only once.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "rankwise/data/schema.hpp"

namespace rankwise::detail {

/// Whether the elements of such rows are one stretch of bytes, the same in memory and on the wire.
bool is_one_block(const std::optional<Schema>& schema);

/// The start of what write_rows wrote, and how many bytes are yet to come.
struct RowsOpening {
  Reader in;
  std::uint64_t to_come;
};

struct Landing {
  /// Those of all openings in turn. They must not be read until `block` has all their elements.
  Rows rows;
  /// It belongs to `rows`. It is empty, and has room for them.
  Writer* block = nullptr;
  // For each opening: its number of rows, and how many of its last bytes are their elements.
  std::vector<std::int64_t> counts{};
  std::vector<std::size_t> sizes{};
};

/// Gives nothing unless the rows are one block. Raises if they conflict, or if an opening ends
/// before its elements start.
std::optional<Landing> prepare_landing(std::span<RowsOpening> openings);

}  // namespace rankwise::detail
