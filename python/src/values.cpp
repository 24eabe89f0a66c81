#include "values.hpp"

#include <bit>

#include <unistd.h>

#include "rankwise/backends/polling.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise::python {
namespace {

constexpr std::size_t dtype_count = static_cast<std::size_t>(DType::float64) + 1;

// Set as the module loads.
nb::handle ndarray_type;
nb::handle empty_array;

// A property of a class, read without the search for its name.
class Property {
 public:
  Property() = default;
  Property(nb::handle type, const char* name)
      : descriptor_(nb::getattr(type, name).release()),
        get_(reinterpret_cast<descrgetfunc>(
            PyType_GetSlot(Py_TYPE(descriptor_.ptr()), Py_tp_descr_get))) {}

  nb::object operator()(nb::handle object) const {
    return checked(get_(descriptor_.ptr(), object.ptr(), object.type().ptr()));
  }

 private:
  nb::handle descriptor_;
  descrgetfunc get_ = nullptr;
};

// Asks a tensor for its address and layout, which works in every version of PyTorch and takes a
// fraction of the time of __dlpack__.
class TensorReader {
 public:
  void meet(nb::handle torch) {
    for (std::size_t i = 0; i < dtype_count; ++i) {
      const std::string name(to_string(static_cast<DType>(i)));
      dtypes_[i] = nb::getattr(torch, name.c_str(), nb::none()).release();
    }
    type_ = nb::object(torch.attr("Tensor")).release();
    is_cpu_ = {type_, "is_cpu"};
    dtype_ = {type_, "dtype"};
    shape_ = {type_, "shape"};
    is_neg_ = nb::getattr(type_, "is_neg").release();
    data_ptr_ = nb::getattr(type_, "data_ptr").release();
    stride_ = nb::getattr(type_, "stride").release();
  }

  bool is_plain(nb::handle tensor) const { return tensor.type().is(type_); }
  bool is_plain_on_cpu(nb::handle tensor) const {
    return is_plain(tensor) && is_cpu_(tensor).is(Py_True);
  }

  std::optional<View> read(nb::handle tensor, std::shared_ptr<const void> owner) const {
    if (!is_plain_on_cpu(tensor)) return std::nullopt;
    try {
      // A lazily negated view, such as z.conj().imag, has the wrong sign in memory.
      if (call(is_neg_, tensor).is(Py_True)) return std::nullopt;
      const auto* const dtype = std::ranges::find(dtypes_, dtype_(tensor).ptr(), &nb::handle::ptr);
      if (dtype == dtypes_.end()) return std::nullopt;
      const void* const data = PyLong_AsVoidPtr(call(data_ptr_, tensor).ptr());
      const Shape shape = shape_of(shape_(tensor));
      return View(data, static_cast<DType>(dtype - dtypes_.begin()), shape,
                  shape.empty() ? shape : shape_of(call(stride_, tensor)), std::move(owner));
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_RuntimeError)) throw;
      return std::nullopt;  // It is not dense.
    }
  }

 private:
  // Looking a method up by its name would take as long as calling it.
  static nb::object call(nb::handle method, nb::handle tensor) {
    PyObject* const argument = tensor.ptr();
    return checked(PyObject_Vectorcall(method.ptr(), &argument, 1, nullptr));
  }

  // On the stable ABI, a range-based loop would allocate an iterator.
  static Shape shape_of(const nb::object& tuple) {
    Shape shape;
    const Py_ssize_t size = PyTuple_Size(tuple.ptr());
    for (Py_ssize_t i = 0; i < size; ++i)
      shape.push_back(PyLong_AsLongLong(PyTuple_GetItem(tuple.ptr(), i)));
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
    return shape;
  }

  nb::handle type_;
  std::array<nb::handle, dtype_count> dtypes_;
  Property is_cpu_;
  Property dtype_;
  Property shape_;
  nb::handle is_neg_;
  nb::handle data_ptr_;
  nb::handle stride_;
};

TensorReader& tensor_reader() {
  static TensorReader reader;
  return reader;
}

std::optional<DType> dtype_of_format(std::string_view format, Py_ssize_t size) {
  if (format.size() != 1) return std::nullopt;
  const auto among = [&](std::string_view codes) { return codes.find(format) != codes.npos; };
  const int widening = std::countr_zero(static_cast<std::size_t>(size));
  if (among("bhilq")) return static_cast<DType>(static_cast<int>(DType::int8) + widening);
  if (among("BHILQ")) return static_cast<DType>(static_cast<int>(DType::uint8) + widening);
  if (format == "?") return DType::boolean;
  if (format == "e") return DType::float16;
  if (format == "f") return DType::float32;
  if (format == "d") return DType::float64;
  return std::nullopt;
}

std::optional<View> read_ndarray(nb::handle array, std::shared_ptr<const void> owner) {
  try {
    const Buffer buffer(array, PyBUF_RECORDS_RO);
    const std::optional<DType> dtype = dtype_of_format(buffer->format, buffer->itemsize);
    if (!dtype) return std::nullopt;
    Shape shape;
    Shape strides;
    for (int i = 0; i < buffer->ndim; ++i) {
      if (buffer->strides[i] % buffer->itemsize != 0) return std::nullopt;
      shape.push_back(buffer->shape[i]);
      strides.push_back(buffer->strides[i] / buffer->itemsize);
    }
    return View(buffer->buf, *dtype, shape, strides, std::move(owner));
  } catch (const nb::python_error&) {
    return std::nullopt;  // The buffer protocol does not know its dtype.
  }
}

// A flat list of Python's own floats, or of its ints.
template <class T>
std::optional<View> read_list(nb::handle list, PyTypeObject& type) {
  std::vector<T> numbers;
  for (const nb::handle item : nb::borrow<nb::list>(list)) {
    if (!Py_IS_TYPE(item.ptr(), &type) || !nb::try_cast(item, numbers.emplace_back()))
      return std::nullopt;
  }
  return View(std::move(numbers));
}

// What can be read as it is. All else goes through rankwise._data.values.readable first.
std::optional<View> read(nb::handle values, std::shared_ptr<const void> owner) {
  if (PyFloat_Check(values.ptr())) return View(PyFloat_AsDouble(values.ptr()));
  if (PyBool_Check(values.ptr())) return View(values.is(Py_True));
  if (PyLong_Check(values.ptr())) {
    std::int64_t number = 0;
    return nb::try_cast(values, number) ? std::optional<View>(number) : std::nullopt;
  }
  if (PyList_CheckExact(values.ptr())) {
    const std::optional<View> integers = read_list<std::int64_t>(values, PyLong_Type);
    return integers ? integers : read_list<double>(values, PyFloat_Type);
  }
  if (values.type().is(ndarray_type)) return read_ndarray(values, std::move(owner));
  return tensor_reader().read(values, std::move(owner));
}

View read_or_refuse(const nb::object& array) {
  if (std::optional<View> view = read(array, share(array))) return *std::move(view);
  throw InputError(ErrorCode::invalid_argument,
                   "An array does not show its memory. Pass a plain, dense copy of it. Inside "
                   "torch.func, return it and record it outside.");
}

// A rankwise._data.tensors.DeviceCopy.
class PyTransfer final : public Transfer {
 public:
  explicit PyTransfer(nb::object copy) : copy_(share(std::move(copy))) {}

  bool ready() override {
    if (ready_) return true;
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    return ready_ = nb::cast<bool>(copy_->attr("ready")());
  }
  bool wait(std::chrono::milliseconds timeout) override {
    // The caller may hold the GIL or not.
    const nb::gil_scoped_acquire gil;
    const nb::gil_scoped_release released;
    return detail::poll_until(detail::Clock::now() + timeout, [this] { return ready(); });
  }

 private:
  std::shared_ptr<nb::object> copy_;
  bool ready_ = false;
};

View arriving(const nb::object& copy) {
  const View host = read_or_refuse(copy.attr("host"));
  return View::arriving(host.data(), host.dtype(), host.shape(),
                        std::make_shared<PyTransfer>(copy));
}

Array make_array(DType dtype, const Shape& shape) {
  nb::list extents;
  for (const std::int64_t extent : shape) extents.append(extent);
  return nb::borrow<Array>(empty_array(extents, numpy_name(dtype)));
}

}  // namespace

View view_of(nb::handle values, std::string_view argument) {
  if (std::optional<View> view = read(values, nullptr)) return *std::move(view);

  const nb::object readable =
      nb::module_::import_("rankwise._data.values").attr("readable")(values, argument);
  return nb::hasattr(readable, "ready") ? arriving(readable) : read_or_refuse(readable);
}

std::optional<View> summed_on_device(nb::handle values, nb::handle mask) {
  if (PyFloat_Check(values.ptr()) || PyLong_Check(values.ptr()) || PyList_Check(values.ptr()) ||
      values.type().is(ndarray_type) || tensor_reader().is_plain_on_cpu(values))
    return std::nullopt;
  const nb::object copy =
      nb::module_::import_("rankwise._data.values").attr("summed_on_device")(values, mask);
  return copy.is_none() ? std::nullopt : std::optional(arriving(copy));
}

std::optional<View> maybe_view_of(nb::handle values, std::string_view argument) {
  if (values.is_none()) return std::nullopt;
  return view_of(values, argument);
}

std::vector<View> views_of(nb::handle list, std::string_view argument) {
  std::vector<View> views;
  views.reserve(nb::len(list));
  for (const nb::handle item : nb::cast<nb::list>(list)) views.push_back(view_of(item, argument));
  return views;
}

Keys keys_of(nb::handle keys, std::string_view argument) {
  const nb::object texts =
      nb::module_::import_("rankwise._data.values").attr("key_texts")(keys, argument);
  if (texts.is_none()) return view_of(keys, argument);
  const auto [encoded, shape] = nb::cast<std::pair<nb::list, std::vector<std::int64_t>>>(texts);
  std::vector<std::string> listed;
  for (const nb::handle text : encoded) {
    const auto bytes = nb::cast<nb::bytes>(text);
    listed.emplace_back(bytes.c_str(), bytes.size());
  }
  return {std::move(listed), Shape(shape)};
}

Shape shape_of(nb::handle extents) {
  if (extents.is_none()) return {};
  if (std::vector<std::int64_t> listed; nb::try_cast(extents, listed)) return Shape(listed);
  if (std::int64_t only = 0; nb::try_cast(extents, only)) return {only};
  throw InputError(ErrorCode::invalid_argument,
                   detail::concat("shape is ", detail::printable(nb::repr(extents).c_str(), 60),
                                  ". Give a tuple of ints, such as (8,)."));
}

MaybeInt implied_shard(nb::handle values) {
  nb::handle first = values;
  if (PyList_CheckExact(values.ptr())) {
    if (PyList_Size(values.ptr()) == 0) return std::nullopt;
    first = PyList_GetItem(values.ptr(), 0);
  }
  if (PyFloat_CheckExact(first.ptr()) || PyLong_Check(first.ptr()) ||
      first.type().is(ndarray_type) || tensor_reader().is_plain(first))
    return std::nullopt;
  return nb::cast<MaybeInt>(
      nb::module_::import_("rankwise._data.values").attr("implied_shard")(values));
}

void require_memory_for(std::int64_t integers) {
  const std::int64_t bytes = std::int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  if (bytes <= 0 || integers <= bytes / std::int64_t{sizeof(std::int64_t)}) return;
  throw InputError(
      ErrorCode::limit_exceeded,
      detail::concat("A list of ", integers,
                     " ids is larger than this machine's memory. Check the size that "
                     "was given, or leave it out if ids are not indices of a dataset."));
}

std::string_view numpy_name(DType dtype) {
  return to_string(dtype == DType::bfloat16 ? DType::int16 : dtype);
}

Dense to_dense(const View& view) {
  Array array = make_array(view.dtype(), view.shape());
  view.copy_to(Buffer(array, PyBUF_CONTIG)->buf);
  return {to_string(view.dtype()), std::move(array)};
}

void bind_values(nb::module_& module) {
  ndarray_type = imported("numpy", "ndarray");
  empty_array = imported("numpy", "empty");

  module.def(
      "meet_torch", [](nb::handle torch) { tensor_reader().meet(torch); }, "torch"_a,
      "From now on, CPU tensors are read where they lie.");
}

}  // namespace rankwise::python
