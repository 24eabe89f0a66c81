// Objects as bytes, which is also how a Rows holds them.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "rankwise/data/object.hpp"
#include "rankwise/data/row_store.hpp"

namespace rankwise::detail {

/// Raises limit_exceeded for containers that nest this deeply, if that is past the limit.
void check_depth(std::size_t depth);
/// An int64 if that holds the digits, and a BigInteger otherwise.
Object integer_object(std::string_view digits);

/// Adds one row to a store of objects, or raises an InputError and adds nothing.
void append_object(RowStore& store, const Object& object);
/// Reads one object, to the reader's end. Its arrays stay in those bytes, and keep `owner` alive.
Object read_object(Reader in, const std::shared_ptr<const void>& owner);

/// If a store's objects are all text, all bytes or all arrays of one type, gives it that type.
/// Its rows that are arrays, and no scalars, become tensors if any of them is one.
void narrow_objects(RowStore& store);

}  // namespace rankwise::detail
