// Lets a group's started syncs run in the background, and has the interpreter's exit wait for them.
#include "rankwise/backends/worker.hpp"

#include <vector>

#include "rankwise/backends/on_worker.hpp"

#include "binding.hpp"

namespace rankwise::python {
namespace {

using detail::Worker;

// Only the holder of the GIL touches it.
std::vector<std::weak_ptr<Worker>>& live_workers() {
  static std::vector<std::weak_ptr<Worker>> workers;
  return workers;
}

void attach_worker(const PyGroup& group) {
  std::erase_if(live_workers(), std::mem_fn(&std::weak_ptr<Worker>::expired));
  live_workers().push_back(Worker::attach(group.core(), runtime_of_python()));
}

bool script_ended_in_ctrl_c() {
  PyObject* const uncaught = PySys_GetObject("last_value");
  return PyErr_GivenExceptionMatches(uncaught, PyExc_KeyboardInterrupt) != 0;
}

// The groups of a script are dropped only once the interpreter has stopped its other threads.
void wind_down_workers() {
  // Whoever presses Ctrl-C does not want to wait for the other ranks.
  const auto at_most = script_ended_in_ctrl_c() ? detail::tick : std::chrono::milliseconds::max();
  for (const std::weak_ptr<Worker>& weak : std::exchange(live_workers(), {})) {
    if (const std::shared_ptr<Worker> worker = weak.lock()) worker->wind_down(at_most);
  }
}

}  // namespace

// After bind_rendezvous, since atexit goes backwards and the gate must still be open.
void bind_worker(nb::module_& module) {
  module.def("attach_worker", &attach_worker, "group"_a,
             "For a group that shares nothing with the trainer, before its first call.");
  module.def(
      "on_worker", [] { return detail::on_worker; },
      "Whether this thread runs started syncs in the background.");
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(&wind_down_workers));
}

}  // namespace rankwise::python
