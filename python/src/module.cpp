#include <algorithm>

#include <nanobind/stl/vector.h>

#include "rankwise/base/text.hpp"

#include "binding.hpp"

namespace rankwise::python {
namespace {

void raise_as(const char* type, const Error& error) {
  const nb::object message = nb::bytes(error.what()).attr("decode")("utf-8", "backslashreplace");
  const nb::object raised = nb::module_::import_("rankwise._errors")
                                .attr(type)(to_string(error.code()), message, error.ranks());
  PyErr_SetObject(raised.type().ptr(), raised.ptr());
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

}  // namespace

std::shared_ptr<nb::object> share(nb::object object) {
  return {new nb::object(std::move(object)), [](const nb::object* held) {
            const nb::gil_scoped_acquire gil;
            delete held;
          }};
}

std::size_t choose(std::string_view option, std::string_view word,
                   std::initializer_list<std::string_view> choices) {
  const auto* const found = std::ranges::find(choices, word);
  if (found != choices.end()) return static_cast<std::size_t>(found - choices.begin());
  std::string listed;
  for (const std::string_view choice : choices)
    listed += (listed.empty() ? "" : " or ") + detail::quote(choice);
  throw InputError(ErrorCode::invalid_argument,
                   detail::concat(option, " is ", detail::quote(word), ". Give ", listed, "."));
}

void InUse::refuse() {
  throw InputError(ErrorCode::invalid_argument,
                   "Another call on this object or its group is under way. Use each from one "
                   "thread at a time, and not from its own sink.");
}

}  // namespace rankwise::python

NB_MODULE(_core, module) {
  using namespace rankwise::python;
  // Trainers keep their metrics in globals and in cycles until the interpreter ends.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.doc() = "The binding of the C++ core. Its stub is generated: build rankwise_python_stub.";
  module.attr("version") = RANKWISE_VERSION;

  bind_values(module);
  bind_padding(module);
  bind_group(module);
  bind_metrics(module);
  bind_plan(module);
  bind_evaluation(module);
  bind_training(module);
}
