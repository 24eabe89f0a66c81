// Between Python's values and the core's views and rows.
#pragma once

#include <span>
#include <vector>

#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "rankwise/data/view.hpp"
#include "rankwise/numeric/number.hpp"

#include "binding.hpp"

namespace rankwise::python {

inline bool anything(PyObject* /*object*/) { return true; }

// These only give the stub its types. The conversions below check them, with better messages.
class Values : public nb::object {
  NB_OBJECT_DEFAULT(Values, object, "rankwise._types.Values", anything)
};
class KeyValues : public nb::object {
  NB_OBJECT_DEFAULT(KeyValues, object, "rankwise._types.Keys", anything)
};
class ShapeValues : public nb::object {
  NB_OBJECT_DEFAULT(ShapeValues, object, "rankwise._types.Shape", anything)
};
class IdValues : public nb::object {
  NB_OBJECT_DEFAULT(IdValues, object, "rankwise._types.Ids", anything)
};
class Array : public nb::object {
  NB_OBJECT_DEFAULT(Array, object, "rankwise._types.Array", anything)
};
class ReportDict : public nb::object {
  NB_OBJECT_DEFAULT(ReportDict, object, "rankwise._recording.report.Report", anything)
};
class Result : public nb::object {
  NB_OBJECT_DEFAULT(Result, object, "float", anything)
};

/// The name of a dtype, and the elements. NumPy lacks bfloat16, so those are held as int16.
using Dense = std::pair<std::string_view, Array>;

/// The view may borrow from `values`. Errors name the `argument`, if there is one.
View view_of(nb::handle values, std::string_view argument = {});
/// For detail::record_partial_sums, if the values are many and on a GPU.
std::optional<View> summed_on_device(nb::handle values, nb::handle mask);
/// None is no view.
std::optional<View> maybe_view_of(nb::handle values, std::string_view argument = {});
std::vector<View> views_of(nb::handle list, std::string_view argument = {});
Keys keys_of(nb::handle keys, std::string_view argument);
/// Of an int or a sequence of ints. None has no dimensions.
Shape shape_of(nb::handle extents);
/// The shard under which a replicated DTensor counts once. Other values have none.
MaybeInt implied_shard(nb::handle values);
/// Refuses a list of so many int64 if this machine could never hold it.
void require_memory_for(std::int64_t integers);

inline Result to_python(const Number& number) {
  return nb::borrow<Result>(number.is_integer() ? nb::cast(number.integer())
                                                : nb::cast(static_cast<double>(number)));
}
/// The report as users see it.
ReportDict to_python(Report report);
/// Of a Python int or float.
inline Number number_of(nb::handle number) {
  return PyLong_Check(number.ptr()) ? Number(nb::cast<std::int64_t>(number))
                                    : Number(nb::cast<double>(number));
}
Dense to_dense(const View& view);
std::string_view numpy_name(DType dtype);

inline std::span<const std::byte> span_of(const nb::bytes& bytes) {
  return {static_cast<const std::byte*>(bytes.data()), bytes.size()};
}
inline nb::bytes to_bytes(std::span<const std::byte> bytes) {
  return nb::bytes(bytes.data(), bytes.size());
}

/// An object's memory, by the buffer protocol.
class Buffer {
 public:
  Buffer(nb::handle object, int flags) {
    if (PyObject_GetBuffer(object.ptr(), &buffer_, flags) != 0) throw nb::python_error();
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { PyBuffer_Release(&buffer_); }

  const Py_buffer* operator->() const { return &buffer_; }

 private:
  Py_buffer buffer_{};
};

}  // namespace rankwise::python
