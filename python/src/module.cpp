#include <algorithm>

#include "rankwise/base/text.hpp"
#include "rankwise/version.hpp"

#include "binding.hpp"

namespace rankwise::python {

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

}  // namespace rankwise::python

NB_MODULE(_core, module) {
  using namespace rankwise::python;
  // Trainers keep their metrics in globals and in cycles until the interpreter ends.
  nb::set_leak_warnings(false);
  module.doc() = "The binding of the C++ core. Its stub is generated: build rankwise_python_stub.";
  module.attr("version") = rankwise::detail::concat(
      RANKWISE_VERSION_MAJOR, ".", RANKWISE_VERSION_MINOR, ".", RANKWISE_VERSION_PATCH);

  bind_errors();
  bind_values(module);
  bind_rows(module);
  bind_padding(module);
  bind_group(module);
  bind_rendezvous(module);
  bind_worker(module);
  bind_undo(module);
  bind_metrics(module);
  bind_plan(module);
  bind_evaluation(module);
  bind_training(module);
  bind_entry_points(module);
}
