#include "objects.hpp"

#include "rankwise/base/text.hpp"
#include "rankwise/data/object_wire.hpp"

#include "values.hpp"

namespace rankwise::python {
namespace {

class ObjectMaker {
 public:
  Object row(nb::handle value) {
    arrays_.clear();
    // NumPy's scalars keep their dtype, so that a list of them can come back as an array.
    return is_numpy_number(value) ? array(value) : make(value, 0);
  }

 private:
  bool is_numpy_number(nb::handle value) const {
    return PyType_IsSubtype(Py_TYPE(value.ptr()),
                            reinterpret_cast<PyTypeObject*>(numpy_scalar_.ptr())) != 0 &&
           !nb::isinstance<nb::str>(value) && !nb::isinstance<nb::bytes>(value);
  }

  Object make(nb::handle value, std::size_t depth) {
    if (value.is_none()) return {};
    if (nb::isinstance<nb::bool_>(value)) return {value.is(Py_True)};
    if (nb::isinstance<nb::int_>(value)) return integer(value);
    if (nb::isinstance<nb::float_>(value)) return {PyFloat_AsDouble(value.ptr())};
    if (nb::isinstance<nb::str>(value)) return {encode_text(value)};
    if (nb::isinstance<nb::bytes>(value)) {
      const std::span<const std::byte> bytes = span_of(nb::borrow<nb::bytes>(value));
      return {Object::Bytes(bytes.begin(), bytes.end())};
    }
    if (nb::isinstance<nb::list>(value)) return {items(value, depth + 1)};
    if (PyTuple_CheckExact(value.ptr())) return {Object::Tuple{items(value, depth + 1)}};
    if (PyDict_CheckExact(value.ptr()))
      return {Object::Dict{items(keys_and_values(value), depth + 1)}};
    if (is_numpy_number(value) || is_array(value)) return number_or_array(value);
    return container(value, depth + 1);
  }

  bool is_array(nb::handle value) const {
    return !nb::isinstance<nb::tuple>(value) && !nb::isinstance(value, mapping_) &&
           nb::cast<bool>(helpers_.attr("is_array")(value));
  }

  Object container(nb::handle value, std::size_t depth) {
    const nb::object opened = containers_.attr("opened")(value);
    if (opened.is_none()) {
      throw InputError(
          ErrorCode::invalid_dtype,
          detail::concat("A row holds a ", nb::inst_name(value).c_str(),
                         ", and rankwise never pickles. Convert it to numbers, strings, "
                         "bytes, arrays, or lists, tuples, dicts and dataclasses of "
                         "these."));
    }
    const std::string form = encode_text(opened[0]);
    if (form == "tuple") return {Object::Tuple{items(value, depth)}};
    Object::List parts = items(keys_and_values(opened[1]), depth);
    if (form == "named_tuple") return {Object::NamedTuple{std::move(parts)}};
    if (form == "named_dict") return {Object::NamedDict{std::move(parts)}};
    return {Object::Dict{std::move(parts)}};
  }

  static Object integer(nb::handle value) {
    int overflow = 0;
    const std::int64_t number = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
    return overflow == 0 ? Object{number} : Object{Object::BigInteger{digits_of(value)}};
  }

  static nb::list keys_and_values(nb::handle mapping) {
    nb::list flat;
    for (const nb::handle pair : mapping.attr("items")()) flat.extend(pair);
    return flat;
  }

  Object::List items(nb::handle container, std::size_t depth) {
    detail::check_depth(depth);
    const std::size_t arrays_before = arrays_.size();
    const nb::tuple values(container);
    Object::List made;
    made.reserve(values.size());
    for (const nb::handle value : values) made.push_back(make(value, depth));
    if (arrays_.size() == arrays_before) return made;
    // Beside arrays, NumPy's scalars stay what they are. Elsewhere they become Python's numbers,
    // which json and the loggers take.
    for (std::size_t i = 0; i < made.size(); ++i) {
      if (is_numpy_number(values[i])) made[i] = array(values[i]);
    }
    return made;
  }

  Object number_or_array(nb::handle value) {
    if (!is_numpy_number(value)) return array(value);
    view_of(value);  // Refuses the kinds that are no real numbers.
    return make(value.attr("item")(), 0);
  }

  Object array(nb::handle value) {
    arrays_.push_back(nb::borrow(value));
    return {Object::Array(view_of(value), nb::cast<bool>(helpers_.attr("is_tensor")(value)))};
  }

  nb::object helpers_ = nb::module_::import_("rankwise._data.arrays");
  nb::object containers_ = nb::module_::import_("rankwise._data.containers");
  nb::object numpy_scalar_ = nb::module_::import_("numpy").attr("generic");
  nb::object mapping_ = nb::module_::import_("collections.abc").attr("Mapping");
  std::vector<nb::object> arrays_;  // Those of the row, whose views borrow from them.
};

struct PythonMaker {
  nb::object make(const Object& object) const { return std::visit(*this, object.value); }

  nb::object operator()(Object::None /*none*/) const { return nb::none(); }
  nb::object operator()(bool value) const { return nb::bool_(value); }
  nb::object operator()(std::int64_t value) const { return nb::int_(value); }
  nb::object operator()(const Object::BigInteger& value) const { return integer_of(value.digits); }
  nb::object operator()(double value) const { return nb::float_(value); }
  nb::object operator()(const std::string& text) const { return decode_text(text); }
  nb::object operator()(const Object::Bytes& bytes) const { return to_bytes(bytes); }
  nb::object operator()(const Object::Array& array) const {
    return restore_item(to_dense(array.values()), array.is_tensor());
  }
  nb::object operator()(const Object::List& items) const {
    nb::list list;
    for (const Object& item : items) list.append(make(item));
    return list;
  }
  nb::object operator()(const Object::Tuple& tuple) const {
    return nb::tuple((*this)(tuple.items));
  }
  nb::object operator()(const Object::Dict& dict) const { return dict_of(dict.items); }
  nb::object operator()(const Object::NamedTuple& tuple) const {
    return closed("named_tuple", dict_of(tuple.items));
  }
  nb::object operator()(const Object::NamedDict& dict) const {
    return closed("named_dict", dict_of(dict.items));
  }

  nb::dict dict_of(const Object::List& items) const {
    nb::dict made;
    for (std::size_t i = 0; i < items.size(); i += 2) made[key(items[i])] = make(items[i + 1]);
    return made;
  }

  // Rows mostly have the same keys, which then share one string.
  nb::object key(const Object& object) const {
    nb::object made = make(object);
    if (!nb::isinstance<nb::str>(made)) return made;
    return text_keys.attr("setdefault")(made, made);
  }

  nb::dict text_keys;
  nb::object restore_item = nb::module_::import_("rankwise._data.values").attr("restore_item");
  nb::object closed = nb::module_::import_("rankwise._data.containers").attr("closed");
};

}  // namespace

Rows rows_of_objects(const Items& items) {
  ObjectMaker maker;
  Rows rows;
  for (const nb::handle item : items) rows.push_object(maker.row(item));
  return rows;
}

Items objects_of(const Rows& rows) {
  const nb::object numpy_scalar = nb::module_::import_("numpy").attr("generic");
  const PythonMaker maker;
  Items items;
  for (std::int64_t row = 0; row < rows.size(); ++row) {
    const nb::object item = maker.make(rows.object(row));
    items.append(nb::isinstance(item, numpy_scalar) ? item.attr("item")() : item);
  }
  return items;
}

std::string encode_text(nb::handle text) {
  const auto bytes = nb::borrow<nb::bytes>(
      checked(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogatepass")));
  return {bytes.c_str(), bytes.size()};
}

nb::object decode_text(std::string_view text) {
  const auto decode = [&](const char* errors) {
    return PyUnicode_DecodeUTF8(std::to_address(text.begin()), std::ssize(text), errors);
  };
  if (PyObject* const decoded = decode("surrogatepass")) return nb::steal(decoded);
  PyErr_Clear();  // C++ may have cut it inside a character.
  return checked(decode("surrogateescape"));
}

std::string digits_of(nb::handle integer) {
  return encode_text(checked(PyNumber_ToBase(integer.ptr(), 10)));
}

nb::object integer_of(const std::string& digits) {
  return checked(PyLong_FromString(digits.c_str(), nullptr, 10));
}

}  // namespace rankwise::python
