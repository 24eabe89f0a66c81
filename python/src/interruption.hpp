#pragma once

#include "binding.hpp"

namespace rankwise::python {

/// Whether it is Ctrl-C, an exit or a signal handler's exception, and so no fault of the call that
/// raised it. If another signal comes meanwhile, this throws that one's Interrupt.
inline bool is_interruption(const nb::python_error& error) {
  if (!error.matches(PyExc_Exception)) return true;
  try {
    const nb::object signals = nb::module_::import_("rankwise._groups.signals");
    return nb::cast<bool>(signals.attr("raised_by_handler")(error.value()));
  } catch (nb::python_error& later) {
    if (later.matches(PyExc_ImportError)) return false;  // The interpreter is exiting.
    throw Interrupt{std::move(later)};
  }
}

}  // namespace rankwise::python
