#include <cmath>

#include "rankwise/base/text.hpp"
#include "rankwise/protocol/channel.hpp"
#include "rankwise/sim/threads.hpp"

#include "interruption.hpp"
#include "values.hpp"

namespace rankwise::python {
namespace {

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
      if (is_interruption(error)) throw Interrupt{std::move(error)};
      std::rethrow_exception(to_exception(error.value()));
    }
  }

 private:
  int rank_;
  int size_;
  bool borrows_;  // It keeps no hold on a frame, which therefore need not be copied.
  std::shared_ptr<nb::object> all_gather_;
  std::shared_ptr<nb::object> reply_;
};

// A transport in C++, which needs no GIL. Python owns it, so that a forked worker can leak it.
class HeldTransport final : public Transport {
 public:
  explicit HeldTransport(const nb::object& owner)
      : owner_(share(owner)), held_(nb::cast<Transport&>(owner)) {}

  int rank() const override { return held_.rank(); }
  int size() const override { return held_.size(); }

  std::span<const std::byte> all_gather(std::span<const std::byte> mine,
                                        std::chrono::milliseconds timeout) override {
    return held_.all_gather(mine, timeout);
  }
  std::vector<std::span<const std::byte>> gather_unequal(
      std::span<const std::byte> mine, std::span<const std::size_t> sizes, std::optional<int> root,
      std::chrono::milliseconds timeout) override {
    return held_.gather_unequal(mine, sizes, root, timeout);
  }

 private:
  std::shared_ptr<nb::object> owner_;
  Transport& held_;
};

std::unique_ptr<Transport> to_transport(const nb::object& transport) {
  if (nb::isinstance<Transport>(transport)) return std::make_unique<HeldTransport>(transport);
  return std::make_unique<PyTransport>(transport);
}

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

std::pair<Rows, std::vector<std::int64_t>> gather(const PyGroup& group, const Rows& rows,
                                                  std::string_view label, MaybeInt step) {
  Gathered all = group.collective([&] { return group.core().gather(rows, {label, step}); });
  return {std::move(all.rows), std::move(all.counts)};
}

Rows broadcast(const PyGroup& group, const Rows& rows, int root, std::string_view label,
               MaybeInt step) {
  return group.collective([&] { return group.core().broadcast(rows, {root, label, step}); });
}

// `start` is given where a guard reports the error, and not where the user does.
void fail(const PyGroup& group, const nb::bytes& cause, nb::handle error,
          std::optional<std::uint64_t> start) {
  const std::string text(cause.c_str(), cause.size());
  const detail::ErrorIdentity identity = identify(error);
  group.collective([&] {
    detail::run_blocking(start ? detail::report_if_news(group.core(), *start, text, identity)
                               : detail::report_failure(group.core(), text, identity));
  });
}

std::size_t find_root_cause(const std::vector<nb::object>& raised) {
  std::vector<std::exception_ptr> errors;
  errors.reserve(raised.size());
  for (const nb::object& error : raised) errors.push_back(to_exception(error));
  return detail::find_root_cause(errors);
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
  const GroupOptions defaults;
  module.attr("default_timeout") = std::chrono::duration<double>(defaults.timeout).count();
  module.attr("default_fail_timeout") =
      std::chrono::duration<double>(defaults.fail_timeout).count();
  module.attr("default_backlog_bytes") = defaults.backlog_bytes;

  nb::class_<PyGroup> group(module, "Group");
  group.def(nb::init<const PyGroup&>(), "other"_a)
      .def_prop_ro(
          "rank", [](const PyGroup& self) { return self.core().rank(); },
          "This process's rank, from 0.")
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
        return PyGroup(Group(to_transport(transport), options));
      },
      "transport"_a, "options"_a);
  module.def("check_rank", &detail::check_rank, "rank"_a, "size"_a);
  module.def("gather", &gather, "group"_a, "rows"_a, "label"_a, "step"_a.none());
  module.def("broadcast", &broadcast, "group"_a, "rows"_a, "root"_a, "label"_a, "step"_a.none());
  module.def("fail", &fail, "group"_a, "cause"_a, "error"_a, "start"_a.none());
  module.def(
      "exchanges", [](const PyGroup& self) { return detail::channel_of(self.core())->exchanges(); },
      "group"_a);
  module.def(
      "errors_shared",
      [](const PyGroup& self) { return detail::channel_of(self.core())->errors_shared(); },
      "group"_a);

  module.def("find_root_cause", &find_root_cause, "errors"_a);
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
