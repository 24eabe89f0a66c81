#include <algorithm>
#include <array>

#include <nanobind/ndarray.h>

#include "objects.hpp"
#include "values.hpp"

namespace rankwise::python {
namespace {

using Key = Rows::Column::Key;
using Columns = std::vector<std::pair<nb::object, Rows>>;

Rows marked(Rows rows, bool tensors) {
  if (tensors) rows.mark_as_tensors();
  return rows;
}

Rows of_strings(const Items& items) {
  Rows rows;
  for (const nb::handle item : items) {
    if (nb::isinstance<nb::str>(item)) {
      rows.push_back(encode_text(item));
    } else {
      rows.push_back(span_of(nb::cast<nb::bytes>(item)));
    }
  }
  return rows;
}

// Python's word for the records that have each key, in the order of Key.
constexpr std::array<std::string_view, 5> record_forms{"dict", "dict", "tuple", "named_tuple",
                                                       "named_dict"};

Rows of_columns(const Columns& given, std::string_view form) {
  const auto key = static_cast<Key>(std::ranges::find(record_forms, form) - record_forms.begin());
  if (key > Key::attribute) throw nb::value_error("That is no form of records.");
  std::vector<Rows::Column> columns;
  for (const auto& [name, rows] : given) {
    if (nb::isinstance<nb::str>(name)) {
      columns.push_back({encode_text(name), rows, key});
    } else {
      columns.push_back({digits_of(name), rows, key == Key::text ? Key::integer : key});
    }
  }
  return Rows::records(std::move(columns));
}

Columns columns_of(const Rows& rows) {
  Columns columns;
  for (const auto& [name, inner, key] : rows.columns()) {
    const bool is_number = key == Key::integer || key == Key::position;
    columns.emplace_back(is_number ? integer_of(name) : decode_text(name), inner);
  }
  return columns;
}

std::string_view form_of(const Rows& rows) {
  const RowType::Form form = rows.type().value_or(RowType{.form = RowType::Form::objects}).form;
  if (form == RowType::Form::numbers) return "numbers";
  if (form != RowType::Form::records) return "objects";
  return record_forms.at(static_cast<std::size_t>(rows.columns().front().key));
}

// The array keeps the rows' memory alive, and writes to it.
Dense share_elements(const Rows& rows) {
  const View elements = rows.elements();
  if (elements.size() == 0) return to_dense(elements);
  const nb::capsule owner(new View(elements),
                          [](void* view) noexcept { delete static_cast<View*>(view); });
  const std::size_t size = static_cast<std::size_t>(elements.size()) * size_of(elements.dtype());
  const nb::ndarray<nb::numpy, std::uint8_t> bytes(const_cast<std::byte*>(elements.data()), {size},
                                                   owner);
  return {to_string(elements.dtype()),
          nb::borrow<Array>(nb::cast(bytes).attr("view")(numpy_name(elements.dtype())))};
}

Array shapes_of(const Rows& rows) {
  const auto dimensions = static_cast<std::int64_t>(rows.type().value_or(RowType{}).dimensions);
  std::vector<std::int64_t> extents;
  for (std::int64_t row = 0; dimensions > 0 && row < rows.size(); ++row) {
    const View array = rows[row];
    extents.insert(extents.end(), array.shape().begin(), array.shape().end());
  }
  return to_dense(View(extents.data(), DType::int64, {rows.size(), dimensions})).second;
}

}  // namespace

void bind_rows(nb::module_& module) {
  nb::class_<Rows>(module, "Rows")
      .def(nb::init<>())
      .def_static(
          "of_array",
          [](const Values& array, bool tensors) { return marked(view_of(array), tensors); },
          "array"_a, "tensors"_a)
      .def_static(
          "of_arrays",
          [](const nb::typed<nb::list, Values>& arrays, bool tensors) {
            return marked(views_of(arrays), tensors);
          },
          "arrays"_a, "tensors"_a)
      .def_static("of_strings", &of_strings, "items"_a, "They are all str or all bytes.")
      .def_static("of_objects", &rows_of_objects, "items"_a)
      .def_static("of_columns", &of_columns, "columns"_a, "form"_a)
      .def_prop_ro("form", &form_of,
                   R"("numbers", "objects", "tuple", "dict", "named_tuple" or "named_dict".)")
      .def_prop_ro("size", &Rows::size)
      .def_prop_ro("are_tensors", &Rows::are_tensors)
      .def("elements", &share_elements,
           "Of all rows, in one dimension. The array shares their memory.")
      .def("shapes", &shapes_of, "int64 [rows, dimensions].")
      .def("objects", &objects_of)
      .def("columns", &columns_of);
}

}  // namespace rankwise::python
