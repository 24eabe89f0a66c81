#include <cmath>

#include <nanobind/stl/map.h>

#include "rankwise/base/text.hpp"
#include "rankwise/protocol/gather.hpp"
#include "rankwise/sim/threads.hpp"

#include "parcel.hpp"
#include "values.hpp"

namespace rankwise::python {
namespace {

using Columns = std::map<std::string, Column>;
using Joined = std::pair<std::map<std::string, Ragged>, std::vector<std::int64_t>>;

// A memoryview that ends with this object, even if a traceback still holds it.
class Loan {
 public:
  explicit Loan(std::span<const std::byte> bytes)
      : view_(nb::steal(PyMemoryView_FromMemory(const_cast<char*>(detail::text_of(bytes).data()),
                                                std::ssize(bytes), PyBUF_READ))) {
    if (!view_.is_valid()) throw nb::python_error();
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() {
    if (!nb::steal(PyObject_CallMethod(view_.ptr(), "release", nullptr)).is_valid()) PyErr_Clear();
  }

  const nb::object& view() const { return view_; }

 private:
  nb::object view_;
};

// A rankwise.Transport.
class PyTransport final : public Transport {
 public:
  explicit PyTransport(const nb::object& transport)
      : rank_(nb::cast<int>(transport.attr("rank"))),
        size_(nb::cast<int>(transport.attr("size"))),
        borrows_(nb::hasattr(transport, "_borrows_frames")),
        all_gather_(share(transport.attr("all_gather"))),
        reply_(share(nb::none())) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  std::span<const std::byte> all_gather(std::span<const std::byte> mine,
                                        std::chrono::milliseconds timeout) override {
    const nb::gil_scoped_acquire gil;
    try {
      *reply_ = nb::none();
      const double seconds = std::chrono::duration<double>(timeout).count();
      const nb::object reply = borrows_ ? (*all_gather_)(Loan(mine).view(), seconds)
                                        : (*all_gather_)(to_bytes(mine), seconds);
      // The memoryview keeps the memory in place until the next call.
      *reply_ = nb::steal(PyMemoryView_FromObject(reply.ptr()));
      if (!reply_->is_valid()) throw nb::python_error();
      const Buffer buffer(*reply_, PyBUF_SIMPLE);
      return {static_cast<const std::byte*>(buffer->buf), static_cast<std::size_t>(buffer->len)};
    } catch (nb::python_error& error) {
      if (!error.matches(PyExc_Exception)) throw Interrupt{std::move(error)};
      raise_failure(error.value());
    }
  }

 private:
  [[noreturn]] static void raise_failure(nb::handle error) {
    const std::string message = nb::str(error).c_str();
    if (!nb::isinstance(error, nb::module_::import_("rankwise._errors").attr("TransportError")))
      throw std::runtime_error(nb::inst_name(error).c_str() + (": " + message));
    const bool absent = nb::cast<std::string>(error.attr("code")) == "rank_absent";
    throw TransportError(absent ? ErrorCode::rank_absent : ErrorCode::transport_failed, message,
                         nb::cast<std::vector<int>>(error.attr("ranks")));
  }

  int rank_;
  int size_;
  bool borrows_;  // It keeps no hold on a frame, which therefore need not be copied.
  std::shared_ptr<nb::object> all_gather_;
  std::shared_ptr<nb::object> reply_;
};

// What is no usable timeout becomes one that the core refuses.
std::chrono::milliseconds to_duration(double seconds) {
  const double bounded = std::isnan(seconds) ? 0 : std::clamp(seconds, -1e15, 1e15);
  return std::chrono::milliseconds(static_cast<std::int64_t>(std::ceil(bounded * 1000)));
}

GroupOptions checked_options(double timeout, double fail_timeout, std::size_t backlog_bytes) {
  const GroupOptions options{to_duration(timeout), to_duration(fail_timeout), backlog_bytes};
  detail::check(options);
  return options;
}

Rows pack_columns(const Columns& columns) {
  NamedRows lists;
  for (const auto& [name, column] : columns) lists.emplace(name, rows_of(column));
  return pack(std::move(lists));
}

Joined to_python(Unpacked unpacked) {
  Joined joined{{}, unpacked.counts};
  for (auto& [name, rows] : unpacked.lists) joined.first.emplace(name, to_ragged(std::move(rows)));
  return joined;
}

Joined gather(const PyGroup& group, const Columns& columns, std::string_view label, MaybeInt step) {
  Rows mine = pack_columns(columns);
  return to_python(group.collective([&] {
    auto gathering =
        detail::gather_in_place(group.core(), std::exchange(mine, {}), {label, step}, unpack);
    return detail::run_blocking(std::move(gathering));
  }));
}

Joined broadcast(const PyGroup& group, const Columns& columns, int root, std::string_view label,
                 MaybeInt step) {
  const Rows mine = columns.empty() ? Rows() : pack_columns(columns);
  return to_python(group.collective([&] {
    const Rows rows = group.core().broadcast(mine, {root, label, step});
    return unpack(std::array{detail::RowsAccess::lend(rows)});
  }));
}

void run_ranks(int world_size, const nb::typed<nb::callable, void(PyGroup)>& program) {
  const nb::gil_scoped_release released;
  simulate(world_size, [&](const Group& group) {
    const nb::gil_scoped_acquire gil;
    program(PyGroup(group));
  });
}

template <bool (Group::*Vote)(bool, const CallOptions&) const>
bool vote(const PyGroup& group, nb::handle mine, std::string_view label, MaybeInt step) {
  const auto truth = static_cast<bool>(nb::bool_(mine));
  return group.collective([&] { return (group.core().*Vote)(truth, {label, step}); });
}

}  // namespace

void bind_group(nb::module_& module) {
  nb::class_<GroupOptions>(module, "GroupOptions")
      .def(nb::new_(&checked_options), "timeout"_a, "fail_timeout"_a, "backlog_bytes"_a);

  nb::class_<PyGroup> group(module, "Group");
  group.def(nb::init<const PyGroup&>(), "other"_a)
      .def_prop_ro(
          "rank", [](const PyGroup& self) { return self.core().rank(); },
          "This process's place in the group, from 0.")
      .def_prop_ro(
          "size", [](const PyGroup& self) { return self.core().size(); }, "The number of ranks.")
      .def_prop_ro(
          "closed", [](const PyGroup& self) { return self.core().closed(); },
          "True after a TransportError. Every collective call then raises group_closed.")
      .def("any", &vote<&Group::any>, "mine"_a.none(), nb::kw_only(), "label"_a = "",
           "step"_a = nb::none(), "Collective. Whether `mine` is true on any rank.")
      .def("all", &vote<&Group::all>, "mine"_a.none(), nb::kw_only(), "label"_a = "",
           "step"_a = nb::none(), "Collective. Whether `mine` is true on every rank.");

  module.def("solo", [] { return PyGroup(Group::solo()); });
  module.def(
      "connect",
      [](const nb::object& transport, const GroupOptions& options) {
        return PyGroup(Group(std::make_unique<PyTransport>(transport), options));
      },
      "transport"_a, "options"_a);
  module.def("check_rank", &detail::check_rank, "rank"_a, "size"_a);
  module.def(
      "list_ranks", [](const std::vector<int>& ranks) { return detail::list_ranks(ranks); },
      "ranks"_a);
  module.def("gather", &gather, "group"_a, "columns"_a, "label"_a, "step"_a.none());
  module.def("broadcast", &broadcast, "group"_a, "columns"_a, "root"_a, "label"_a, "step"_a.none());
  module.def(
      "fail",
      [](const PyGroup& self, const nb::bytes& cause) {
        const std::runtime_error error(std::string(cause.c_str(), cause.size()));
        self.collective([&] { self.core().fail(error); });
      },
      "group"_a, "cause"_a);
  module.def("agreed_on", &PyGroup::agreed_on, "group"_a, "message"_a);

  module.def("run_ranks", &run_ranks, "world_size"_a, "program"_a);
  module.def(
      "interrupt",
      [](unsigned long thread) { PyThreadState_SetAsyncExc(thread, PyExc_KeyboardInterrupt); },
      "thread"_a, "Raises KeyboardInterrupt in another thread.");
  module.def(
      "leak", [](nb::handle object) { object.inc_ref(); }, "object"_a,
      "Keeps an object from being destroyed, even at exit.");
}

}  // namespace rankwise::python
