// Between the core's exceptions and Python's.
#include <nanobind/stl/vector.h>

#include "rankwise/protocol/channel.hpp"

#include "binding.hpp"
#include "derivations.hpp"

namespace rankwise::python {
namespace {

void raise_as(const char* type, const Error& error) {
  try {
    const nb::object message = nb::bytes(error.what()).attr("decode")("utf-8", "backslashreplace");
    const nb::object raised = nb::module_::import_("rankwise._errors")
                                  .attr(type)(to_string(error.code()), message, error.ranks());
    keep_cause(raised, error);
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  } catch (nb::python_error& interruption) {
    interruption.restore();  // Making the error runs Python, and so any pending signal handler.
  }
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const InputError& error) {
    raise_as(error.code() == ErrorCode::unknown_name ? "UnknownName" : "InputError", error);
  } catch (const AgreedError& error) {
    raise_as("AgreedError", error);
  } catch (const TransportError& error) {
    raise_as("TransportError", error);
  } catch (Interrupt& interrupt) {
    interrupt.error.restore();
  }
}

bool is_a(nb::handle error, const char* type) {
  return nb::isinstance(error, nb::module_::import_("rankwise._errors").attr(type));
}

// Printing an exception runs its own code, which may raise.
std::string message_of(nb::handle error) {
  try {
    return nb::cast<nb::bytes>(nb::str(error).attr("encode")("utf-8", "backslashreplace")).c_str();
  } catch (const nb::python_error&) {
    return "(unprintable)";
  }
}

}  // namespace

void bind_errors() { nb::register_exception_translator(translate); }

std::exception_ptr to_exception(nb::handle error) {
  const std::string message = message_of(error);
  if (is_a(error, "AgreedError"))
    return std::make_exception_ptr(AgreedError(ErrorCode::rank_failed, message));
  if (!is_a(error, "TransportError"))
    return std::make_exception_ptr(
        std::runtime_error(nb::inst_name(error).c_str() + (": " + message)));
  const bool absent = nb::cast<std::string>(error.attr("code")) == "rank_absent";
  return std::make_exception_ptr(
      TransportError(absent ? ErrorCode::rank_absent : ErrorCode::transport_failed, message,
                     nb::cast<std::vector<int>>(error.attr("ranks"))));
}

detail::ErrorIdentity identify(nb::handle error) {
  return {message_of(error), is_a(error, "AgreedError") ? nullptr : error.ptr()};
}

void keep_identity(const Group& group, const nb::python_error& error) {
  detail::Channel& channel = *detail::channel_of(group);
  if (channel.has_shared(detail::identify(error), 0)) channel.note_shared(identify(error.value()));
}

}  // namespace rankwise::python
