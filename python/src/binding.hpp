// What the files of the extension module share.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "rankwise/backends/runtime.hpp"
#include "rankwise/base/error.hpp"
#include "rankwise/metrics/metrics.hpp"
#include "rankwise/protocol/group.hpp"
#include "rankwise/protocol/guard.hpp"

#include "turns.hpp"

namespace rankwise::python {

namespace nb = nanobind;
using namespace nb::literals;

using MaybeInt = std::optional<std::int64_t>;

void bind_errors();
void bind_values(nb::module_& module);
void bind_undo(nb::module_& module);
void bind_rows(nb::module_& module);
void bind_padding(nb::module_& module);
void bind_group(nb::module_& module);
void bind_rendezvous(nb::module_& module);
void bind_worker(nb::module_& module);
void bind_verbs(nb::module_& module);
void bind_report(nb::module_& module);
void bind_metrics(nb::module_& module);
void bind_plan(nb::module_& module);
void bind_evaluation(nb::module_& module);
void bind_training(nb::module_& module);
void bind_entry_points(nb::module_& module);

/// Owns the result of a call of Python's C API, or raises its error.
inline nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

/// Never freed, since static objects outlive the interpreter.
inline nb::handle imported(const char* module, const char* name) {
  return nb::object(nb::module_::import_(module).attr(name)).release();
}

/// Its waits release the GIL and hear signals.
const detail::Runtime& runtime_of_python();

/// For objects that the core keeps, and may drop while the GIL is released.
std::shared_ptr<nb::object> share(nb::object object);

/// Returns the place of `word` among the choices, or refuses it.
std::size_t choose(std::string_view option, std::string_view word,
                   std::initializer_list<std::string_view> choices);
inline Nan nan_of(std::string_view word) {
  return static_cast<Nan>(choose("nan", word, {"propagate", "skip"}));
}
inline Average average_of(std::string_view word) {
  return static_cast<Average>(choose("average", word, {"micro", "macro", "weighted", "binary"}));
}

/// A Python exception as the core would have thrown it.
std::exception_ptr to_exception(nb::handle error);
detail::ErrorIdentity identify(nb::handle error);
/// For a Python exception on its way out of the core, such as a sink's. If the core has told the
/// other ranks of it, a guard in Python must not tell them again.
void keep_identity(const Group& group, const nb::python_error& error);

/// Ctrl-C and the like, on their way through the core, which would take any std::exception from a
/// transport for a failure of the network.
struct Interrupt {
  nb::python_error error;
};

/// Copies are handles to the same group.
class PyGroup {
 public:
  explicit PyGroup(Group group) : state_(std::make_shared<State>(State{std::move(group)})) {}

  const Group& core() const { return state_->group; }

  /// Runs a call on the group that never waits. It keeps the GIL, which would take time to get
  /// back.
  template <class Call>
  decltype(auto) at_once(Call call) const {
    const InUse in_use(state_->in_use, Use::exclusive);
    return call();
  }

  /// Runs a collective call without the GIL.
  template <class Call>
  decltype(auto) collective(Call call) const {
    const InUse in_use(state_->in_use, Use::exclusive);
    try {
      const nb::gil_scoped_release released;
      return call();
    } catch (const nb::python_error& error) {
      keep_identity(core(), error);
      throw;
    }
  }

 private:
  struct State {
    Group group;
    Turns in_use{};
  };
  std::shared_ptr<State> state_;
};

/// A Metrics or an Evaluation.
template <class T>
class Guarded {
 public:
  template <class Options>
  Guarded(const PyGroup& group, Options options)
      : group_(group), value_(group.core(), std::move(options)) {}

  T& value() { return value_; }
  Turns& in_use() { return in_use_; }
  const PyGroup& group() const { return group_; }

  /// Runs call(value), which must not communicate.
  template <class Call>
  decltype(auto) local(Call call) {
    const InUse in_use(in_use_);
    return call(value_);
  }
  template <class Call>
  decltype(auto) collective(Call call, Use use = Use::exclusive) {
    return collective_on(group_, call, use);
  }
  template <class Call>
  decltype(auto) collective_on(const PyGroup& group, Call call, Use use = Use::exclusive) {
    const InUse in_use(in_use_, use);
    return group.collective([&] { return call(value_); });
  }

 private:
  PyGroup group_;
  T value_;
  Turns in_use_;
};

/// What has the verbs.
class PyRecorder {
 public:
  virtual ~PyRecorder() = default;
  virtual Recorder& recorder() = 0;
  virtual Turns& in_use() = 0;
  /// Null for a batch.
  virtual Metrics* metrics() { return nullptr; }
  /// Whether replicas count several times unless a recording has a shard.
  virtual bool lacks_shard() const { return false; }
};

}  // namespace rankwise::python
