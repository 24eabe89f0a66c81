// Snapshot format 1 had neither records nor objects. Python stored a record as several fields whose
// names spell its structure, and an object as JSON in a row of text. The spec defines both.
#pragma once

#include <string_view>

#include "rankwise/evaluation/result.hpp"

namespace rankwise::detail {

/// Whether format 1 can hold the field, in a way that C++ and Python both read back as it is.
bool fits_format_1(std::string_view name, const Rows& rows);

/// The fields that Python meant by those of a format 1 snapshot. Raises invalid_snapshot.
Fields::Map read_python_fields(const Fields::Map& stored);

}  // namespace rankwise::detail
