// What stands between users and each public function. See rankwise/_entry_points.py.
#include <array>
#include <cstddef>
#include <span>

#include <dlfcn.h>

#include "binding.hpp"

// It needs Python.h first.
#include <structmember.h>

namespace rankwise::python {
namespace {

// Written against Python's own interface, so that a call passes through without a copy.
struct EntryPoint {
  PyObject base;
  vectorcallfunc call;
  PyObject* function;
  PyObject* uncompiled;  // The function under torch.compiler.disable, once that was needed.
  PyObject* attributes;
};

EntryPoint& entry_point_of(PyObject* self) { return *reinterpret_cast<EntryPoint*>(self); }

// Finds a function of Python's that is outside the stable ABI. A later Python may lack it, so each
// caller must be able to do without.
template <class Function>
Function* find_in_python(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

// Dynamo hooks the evaluation of frames (PEP 523) for as long as a compiled function runs. To
// assume a hook is safe, but slower.
bool frames_are_hooked() {
  static auto* const evaluator_of =
      find_in_python<void*(PyInterpreterState*)>("_PyInterpreterState_GetEvalFrameFunc");
  static const void* const usual = find_in_python<void>("_PyEval_EvalFrameDefault");
  return evaluator_of == nullptr || evaluator_of(PyInterpreterState_Get()) != usual;
}

PyObject* without_dynamo(EntryPoint& entry) {
  // Debuggers use the hook too.
  if (entry.uncompiled == nullptr &&
      nb::borrow<nb::dict>(PyImport_GetModuleDict()).contains("torch._dynamo")) {
    nb::object made =
        nb::module_::import_("torch.compiler").attr("disable")(nb::handle(entry.function));
    if (entry.uncompiled == nullptr) entry.uncompiled = made.release().ptr();
  }
  return entry.uncompiled != nullptr ? entry.uncompiled : entry.function;
}

// Raises the pending TypeError again, or a better one.
void explain(nb::handle function, std::span<PyObject* const> positional, nb::handle names) {
  nb::python_error error;
  nb::list arguments;
  for (PyObject* const argument : positional) arguments.append(nb::handle(argument));
  const nb::dict keywords;
  if (names.is_valid()) {
    PyObject* const* value = positional.data() + positional.size();
    for (const nb::handle name : names) keywords[name] = nb::handle(*value++);
  }
  const nb::object better = nb::module_::import_("rankwise._arguments")
                                .attr("explain")(error.value(), function, arguments, keywords);
  if (better.is_none()) {
    error.restore();
  } else {
    PyErr_SetObject(better.type().ptr(), better.ptr());
  }
}

PyObject* enter(PyObject* self, PyObject* const* arguments, std::size_t count, PyObject* names) {
  EntryPoint& entry = entry_point_of(self);
  try {
    PyObject* const function = frames_are_hooked() ? without_dynamo(entry) : entry.function;
    PyObject* const result = PyObject_Vectorcall(function, arguments, count, names);
    if (result == nullptr && PyErr_Occurred() == PyExc_TypeError)
      explain(entry.function, {arguments, arguments + PyVectorcall_NARGS(count)}, names);
    return result;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

// As a function does, it pickles and copies by its name.
PyObject* reduce_to_name(PyObject* self, PyObject* /*unused*/) {
  return PyObject_GetAttrString(self, "__qualname__");
}

PyObject* method_type = nullptr;  // types.MethodType

// As a function does, it binds to an instance. That also makes it a routine for help().
PyObject* bind_to(PyObject* self, PyObject* instance, PyObject* /*type*/) {
  if (instance == nullptr) return Py_NewRef(self);
  return PyObject_CallFunctionObjArgs(method_type, self, instance, nullptr);
}

nb::object as_method(nb::object function) {
  auto* const make = find_in_python<PyObject*(PyObject*)>("PyInstanceMethod_New");
  return make != nullptr ? nb::steal(make(function.ptr())) : std::move(function);
}

PyTypeObject* make_entry_point_type() {
  static std::array<PyMemberDef, 3> members{
      {{"__vectorcalloffset__", T_PYSSIZET, offsetof(EntryPoint, call), READONLY, nullptr},
       {"__dictoffset__", T_PYSSIZET, offsetof(EntryPoint, attributes), READONLY, nullptr}}};
  static std::array<PyGetSetDef, 2> properties{
      {{"__dict__", PyObject_GenericGetDict, nullptr, nullptr, nullptr}}};
  static std::array<PyMethodDef, 2> methods{{{"__reduce__", reduce_to_name, METH_NOARGS, nullptr}}};
  std::array<PyType_Slot, 6> slots{{{Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                                    {Py_tp_descr_get, reinterpret_cast<void*>(bind_to)},
                                    {Py_tp_members, members.data()},
                                    {Py_tp_getset, properties.data()},
                                    {Py_tp_methods, methods.data()}}};
  PyType_Spec spec{"rankwise._core.EntryPoint", sizeof(EntryPoint), 0,
                   Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots.data()};
  PyObject* const type = PyType_FromSpec(&spec);
  if (type == nullptr) throw nb::python_error();
  return reinterpret_cast<PyTypeObject*>(type);
}

}  // namespace

void bind_entry_points(nb::module_& module) {
  method_type = nb::object(nb::module_::import_("types").attr("MethodType")).release().ptr();
  module.def(
      "entry_point",
      [type = make_entry_point_type()](nb::object function) {
        PyObject* const self = PyType_GenericAlloc(type, 0);
        if (self == nullptr) throw nb::python_error();
        entry_point_of(self).call = enter;
        entry_point_of(self).function = function.release().ptr();
        return nb::borrow(self);
      },
      "function"_a, "Wraps a function, and is never freed.");
  module.def("as_method", as_method, "function"_a,
             "As pybind11 makes methods. Dynamo drops `self` from those of nanobind.");
}

}  // namespace rankwise::python
