// The functions of derived values stay in a dict of Python's, and the core has them only during a
// call. So the garbage collector sees every cycle through them, and deepcopy copies them.
#pragma once

#include <exception>
#include <string>
#include <utility>
#include <vector>

#include "binding.hpp"

namespace rankwise::python {

using Functions = nb::typed<nb::dict, nb::str, nb::any>;
using NamedDerivations = std::vector<std::pair<std::string, Derivation>>;

/// This needs the GIL, and its result does not.
NamedDerivations derivations_of(const Functions& functions);

/// While it lives, a Metrics or an Evaluation has these derived values.
template <class Owner>
class Lent {
 public:
  Lent(Owner& owner, const NamedDerivations& derived) : owner_(owner), derived_(derived) {
    for (const auto& [name, function] : derived) owner.derive(name, function);
  }
  Lent(const Lent&) = delete;
  Lent& operator=(const Lent&) = delete;
  ~Lent() {
    for (const auto& [name, function] : derived_) owner_.derive(name, nullptr);
  }

 private:
  Owner& owner_;
  const NamedDerivations& derived_;
};

/// The report of a started sync, with its derived values.
Report derived_result(const PendingReport& pending, const NamedDerivations& derived);

/// If a function's exception led to `error` on this rank, makes it the `__cause__` of `raised`.
void keep_cause(nb::handle raised, const Error& error);

void bind_derivations(nb::module_& module);

}  // namespace rankwise::python
