// Between Python's own values and the core's objects.
#pragma once

#include <string>
#include <string_view>

#include "rankwise/data/rows.hpp"

#include "binding.hpp"

namespace rankwise::python {

using Items = nb::typed<nb::list, nb::any>;

/// A row for each item.
Rows rows_of_objects(const Items& items);
/// The inverse, also for rows of text or bytes.
Items objects_of(const Rows& rows);

/// UTF-8, but for lone surrogates, which a Python string may hold.
std::string encode_text(nb::handle text);
nb::object decode_text(std::string_view text);
/// In decimal, whatever a subclass of int prints as.
std::string digits_of(nb::handle integer);
nb::object integer_of(const std::string& digits);

}  // namespace rankwise::python
