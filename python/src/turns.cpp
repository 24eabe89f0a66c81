#include "turns.hpp"

#include <chrono>

#include "binding.hpp"
#include "exit_gate.hpp"

namespace rankwise::python {
namespace {

bool is_refused(const Turns& turns, Use use) {
  if (turns.use == Use::none) return false;
  return turns.user == std::this_thread::get_id() || turns.use == Use::exclusive ||
         (turns.use == Use::collective && use != Use::local);
}

}  // namespace

void InUse::wait(Use use) {
  ExitGate::park_this_thread_at_exit();
  const int locals = use == Use::local ? 1 : 0;
  while (must_wait(use)) {
    if (is_refused(turns_, use)) {
      throw InputError(
          ErrorCode::invalid_argument,
          "Another call on this object or its group is under way. Make collective "
          "calls from one thread, and do not use an evaluation during one of its own.");
    }
    turns_.waiting_locals += locals;
    {
      const nb::gil_scoped_release released;
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    turns_.waiting_locals -= locals;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }
}

}  // namespace rankwise::python
