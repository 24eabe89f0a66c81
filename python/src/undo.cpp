#include "undo.hpp"

#include "binding.hpp"

namespace rankwise::python {
namespace {

// The one thread that handles signals and makes pending calls.
auto& main_thread() {
  static decltype(PyThread_get_thread_ident()) id = 0;
  return id;
}

}  // namespace

// Freeing a pass takes time, and a signal in that time would still cost the caller the result. So
// it is left to a pending call, which Python makes after it has handled the signals.
Undo::~Undo() {
  if (!step_ || PyThread_get_thread_ident() != main_thread()) return;
  using Step = std::function<void()>;
  auto* const step = new (std::nothrow) Step(std::move(step_));
  const auto drop = [](void* dropped) {
    delete static_cast<Step*>(dropped);
    return 0;
  };
  if (step != nullptr && Py_AddPendingCall(drop, step) != 0) drop(step);
}

void Undo::run() {
  if (!step_) return;
  const InUse in_use(*turns_);
  std::exchange(step_, nullptr)();
}

void bind_undo(nb::module_& module) {
  const nb::object id = nb::module_::import_("threading").attr("main_thread")().attr("ident");
  main_thread() = PyLong_AsUnsignedLong(id.ptr());
  nb::class_<Undo>(module, "Undo").def(nb::init()).def("run", &Undo::run);
}

}  // namespace rankwise::python
