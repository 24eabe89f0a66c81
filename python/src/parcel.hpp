// Group::gather and Group::broadcast move one list of rows. A Python value may hold several, and a
// rank that has none must still learn that the others' rows were tensors.
//
// So named lists travel as a parcel: one row of text, which starts with a byte that no text has. A
// lone list with the plain name travels as itself, just as it does from C++.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "rankwise/data/rows_wire.hpp"

namespace rankwise::python {

using NamedRows = std::map<std::string, Rows>;

struct Unpacked {
  NamedRows lists;
  /// How many rows each rank gave.
  std::vector<std::int64_t> counts;
};

/// The lists are equally long.
Rows pack(NamedRows lists);
/// Joins the ranks' lists by name. Raises an agreed type_conflict if they differ in names or types.
Unpacked unpack(std::span<const detail::BorrowedRows> by_rank);

}  // namespace rankwise::python
