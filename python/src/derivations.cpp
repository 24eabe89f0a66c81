#include "derivations.hpp"

#include <stdexcept>

#include "rankwise/base/text.hpp"
#include "rankwise/metrics/derivations.hpp"

#include "values.hpp"

namespace rankwise::python {
namespace {

// Other ranks get the message, without the traceback that a python_error's has.
struct FunctionError : std::runtime_error {
  FunctionError(const std::string& message, nb::handle error)
      : std::runtime_error(message), raised(share(nb::borrow(error))) {}

  std::shared_ptr<nb::object> raised;
};

std::optional<Number> run_function(nb::handle function, const Report& report) {
  const nb::gil_scoped_acquire gil;
  try {
    const nb::object value_of =
        nb::module_::import_("rankwise._recording.derived").attr("value_of");
    const nb::object value = value_of(function, to_python(report));
    return value.is_none() ? std::nullopt : std::optional(number_of(value));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw Interrupt{error};
    const std::string message = identify(error.value()).message;
    if (error.matches(nb::module_::import_("rankwise._errors").attr("UnknownName")))
      throw InputError(ErrorCode::unknown_name, message);
    throw FunctionError(detail::concat(nb::inst_name(error.value()).c_str(), ": ", message),
                        error.value());
  }
}

}  // namespace

NamedDerivations derivations_of(const Functions& functions) {
  NamedDerivations derived;
  for (const auto& [name, function] : functions) {
    derived.emplace_back(nb::cast<std::string>(name),
                         [held = share(nb::borrow(function))](const Report& report) {
                           return run_function(*held, report);
                         });
  }
  return derived;
}

Report derived_result(const PendingReport& pending, const NamedDerivations& derived) {
  detail::Derivations all;
  for (const auto& [name, function] : derived) all.set(name, function);
  return detail::with_derivations(pending, std::move(all)).result();
}

void keep_cause(nb::handle raised, const Error& error) {
  try {
    std::rethrow_if_nested(error);
  } catch (const std::exception& cause) {
    if (const auto* const own = dynamic_cast<const FunctionError*>(&cause))
      raised.attr("__cause__") = *own->raised;
  }
}

void bind_derivations(nb::module_& module) {
  module.def(
      "check_metric_name", [](std::string_view name) { detail::check_name(name, "metric"); },
      "name"_a);
}

}  // namespace rankwise::python
