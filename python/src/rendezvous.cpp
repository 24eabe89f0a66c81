// Adapts torch.distributed's Python objects to what the backends have in common.
#include "rankwise/backends/rendezvous.hpp"

#include <memory>
#include <stdexcept>

#include <nanobind/stl/chrono.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include "rankwise/backends/all_gather.hpp"
#include "rankwise/backends/on_worker.hpp"
#include "rankwise/backends/private_group.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/base/wire.hpp"

#include "binding.hpp"
#include "exit_gate.hpp"
#include "interruption.hpp"
#include "values.hpp"

namespace rankwise::python {
namespace {

using detail::RollCall;

// An object that a side thread may be the last to let go of.
std::shared_ptr<nb::object> share_with_threads(nb::object object) {
  return {new nb::object(std::move(object)), [](nb::object* held) {
            const nb::handle released = std::unique_ptr<nb::object>(held)->release();
            const ExitGate::Pass pass;
            if (!pass.granted()) return;
            const nb::gil_scoped_acquire gil;
            released.dec_ref();
          }};
}

// Calls Python from a side thread.
template <class Request>
std::invoke_result_t<Request> call_aside(const Request& request) {
  const ExitGate::Pass pass;
  if (!pass.granted()) throw std::runtime_error("the interpreter is exiting");
  const nb::gil_scoped_acquire gil;
  try {
    return request();
  } catch (const nb::python_error& error) {
    throw std::runtime_error(nb::str(error.value()).c_str());
  }
}

// After finalisation, the answer means nothing.
bool this_thread_has_gil() {
#ifdef Py_LIMITED_API
  // The stable ABI lacks PyGILState_Check. From 3.12 on, a thread has this dict only under the GIL.
  return PyThreadState_GetDict() != nullptr;
#else
  return PyGILState_Check() != 0;
#endif
}

// Its callers may or may not hold the GIL.
class PythonRuntime final : public detail::Runtime {
 public:
  void block(const std::function<void()>& wait) const override {
    ExitGate::park_this_thread_at_exit();
    const bool has_gil = this_thread_has_gil();
    ExitGate::park_if_too_late();
    std::optional<nb::gil_scoped_release> released;
    if (has_gil) released.emplace();
    wait();
    ExitGate::park_if_too_late();
  }
  void enter(const std::function<void()>& job) const override { call_aside(job); }
  void check_signals() const override {
    if (detail::on_worker) return;  // It hears none, so it need not take the trainer's GIL.
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw Interrupt{nb::python_error()};
  }
  bool allows_threads() const override { return ExitGate::is_open(); }
};

const PythonRuntime python_runtime;

std::string string_of(nb::handle value) {
  const auto bytes = nb::cast<nb::bytes>(value);
  return {bytes.c_str(), bytes.size()};
}

// A torch.distributed.Store.
class PyStore final : public detail::Store {
 public:
  PyStore(const nb::object& store, std::string host)
      : given_(share_with_threads(store)),
        connection_(share_with_threads(store)),
        host_(std::move(host)) {}

  void use_own_connection() override {
    call_aside([&] {
      // PyTorch has it from 2.8 on.
      if (nb::hasattr(*given_, "clone")) *connection_ = given_->attr("clone")();
    });
  }
  std::string host() override { return host_; }
  void set(const std::string& key, const std::string& value) override {
    call_aside([&] { connection_->attr("set")(key, value); });
  }
  std::string compare_set(const std::string& key, const std::string& expected,
                          const std::string& desired) override {
    return call_aside(
        [&] { return string_of(connection_->attr("compare_set")(key, expected, desired)); });
  }
  void remove(const std::string& key) override {
    call_aside([&] { connection_->attr("delete_key")(key); });
  }
  bool has_all(const std::vector<std::string>& keys) override {
    return call_aside([&] { return nb::cast<bool>(connection_->attr("check")(keys)); });
  }
  std::vector<std::string> get(const std::vector<std::string>& keys) override {
    return call_aside([&] {
      std::vector<std::string> values;
      for (const nb::handle value : connection_->attr("multi_get")(keys))
        values.push_back(string_of(value));
      return values;
    });
  }

 private:
  std::shared_ptr<nb::object>
      given_;  // It may own the server, which a clone does not keep running.
  std::shared_ptr<nb::object> connection_;
  std::string host_;
};

class PyLinkWork final : public detail::LinkWork {
 public:
  explicit PyLinkWork(nb::object work) : work_(share_with_threads(std::move(work))) {}

  void wait(std::chrono::milliseconds limit) override {
    const nb::gil_scoped_acquire gil;  // The thread that closes the links comes without it.
    work_->attr("wait")(limit);
  }

 private:
  std::shared_ptr<nb::object> work_;
};

// A ProcessGroupGloo. It is made and called with the GIL, which c10d releases inside each call.
class PyLinks final : public detail::Links {
 public:
  explicit PyLinks(nb::object gloo)
      : gloo_(share_with_threads(std::move(gloo))),
        torch_(share_with_threads(nb::module_::import_("torch"))) {}

  std::unique_ptr<detail::LinkWork> send(std::span<const std::byte> bytes, int to,
                                         int tag) override {
    return std::make_unique<PyLinkWork>(gloo_->attr("send")(tensors_over(bytes), to, tag));
  }
  std::unique_ptr<detail::LinkWork> receive(std::span<std::byte> bytes, int from,
                                            int tag) override {
    return std::make_unique<PyLinkWork>(gloo_->attr("recv")(tensors_over(bytes), from, tag));
  }

 private:
  nb::tuple tensors_over(std::span<const std::byte> bytes) const {
    const nb::object byte = torch_->attr("uint8");
    if (bytes.empty())  // frombuffer refuses that.
      return nb::make_tuple(torch_->attr("empty")(0, "dtype"_a = byte, "device"_a = "cpu"));
    // It warns of a view that is read-only.
    const nb::object view = nb::steal(PyMemoryView_FromMemory(
        const_cast<char*>(detail::text_of(bytes).data()), std::ssize(bytes), PyBUF_WRITE));
    if (!view.is_valid()) throw nb::python_error();
    return nb::make_tuple(torch_->attr("frombuffer")(view, "dtype"_a = byte));
  }

  std::shared_ptr<nb::object> gloo_;
  std::shared_ptr<nb::object> torch_;
};

// c10d fails with a RuntimeError. Any other exception goes to the caller as it is.
decltype(auto) call_c10d(const auto& call) {
  ExitGate::park_this_thread_at_exit();
  try {
    return call();
  } catch (nb::python_error& error) {
    if (!error.matches(PyExc_RuntimeError) || is_interruption(error))
      throw Interrupt{std::move(error)};
    // This runs pending signal handlers, whose exceptions must not pass for c10d's.
    const auto message = nb::steal<nb::str>(PyObject_Str(error.value().ptr()));
    if (!message.is_valid()) throw Interrupt{nb::python_error()};
    throw std::runtime_error(message.c_str());
  }
}

class PyAllGather final : public detail::AllGather {
 public:
  PyAllGather(nb::handle start, nb::handle close, bool on_device)
      : start_(start), close_(close), on_device_(on_device) {}

  bool on_device() const override { return on_device_; }
  void start(std::chrono::milliseconds timeout) override {
    work_ = call_c10d([&] { return start_(timeout); });
  }
  bool is_completed() override {
    const nb::gil_scoped_acquire gil;  // A device is polled without it.
    return call_c10d([&] { return nb::cast<bool>(work_.attr("is_completed")()); });
  }
  void wait(std::chrono::milliseconds limit) override {
    call_c10d([&] { work_.attr("wait")(limit); });
  }
  void close() override {
    work_.reset();  // It would keep the connections open.
    close_();
  }

 private:
  nb::handle start_;
  nb::handle close_;
  bool on_device_;
  nb::object work_;
};

std::chrono::milliseconds to_milliseconds(double seconds) {
  return std::chrono::round<std::chrono::milliseconds>(std::chrono::duration<double>(seconds));
}

using Members = std::vector<std::int64_t>;
using MakeGloo = nb::typed<nb::callable, nb::object(std::string, std::string, std::string, bool,
                                                    std::chrono::milliseconds)>;

std::unique_ptr<Transport> join_private_group(const nb::object& store, const std::string& host,
                                              int rank, const Members& members, bool has_lazy_gloo,
                                              double timeout, const MakeGloo& make_gloo) {
  const auto make_links = [make = share_with_threads(make_gloo)](const detail::GlooOrder& order) {
    const detail::Endpoint& at = order.endpoint;
    return std::make_unique<PyLinks>(
        (*make)(order.prefix, at.address, at.interface, at.lazy, order.timeout));
  };
  return detail::join_private_group(
      std::make_unique<PyStore>(store, host),
      {rank, static_cast<int>(members.size()), members, has_lazy_gloo}, to_milliseconds(timeout),
      make_links, python_runtime);
}

// A Group calls the transport directly. This makes it a rankwise.Transport too.
nb::bytes all_gather_on(Transport& transport, const nb::bytes& mine, double timeout) {
  const std::span bytes(static_cast<const std::byte*>(mine.data()), mine.size());
  return to_bytes(transport.all_gather(bytes, to_milliseconds(timeout)));
}

RollCall join_borrowed_group(const nb::object& store, int rank, const Members& members,
                             double timeout) {
  return detail::join_borrowed_group(std::make_unique<PyStore>(store, ""),
                                     {rank, static_cast<int>(members.size()), members},
                                     to_milliseconds(timeout), python_runtime);
}

void run_all_gather(const nb::typed<nb::callable, nb::object(std::chrono::milliseconds)>& start,
                    const nb::typed<nb::callable, void()>& close, bool on_device, double timeout,
                    RollCall& roll_call) {
  PyAllGather all_gather(start, close, on_device);
  detail::run_all_gather(all_gather, to_milliseconds(timeout), &roll_call, python_runtime);
}

}  // namespace

const detail::Runtime& runtime_of_python() { return python_runtime; }

void bind_rendezvous(nb::module_& module) {
  const nb::class_<RollCall> roll_call(module, "RollCall");
  nb::class_<Transport>(module, "PrivateTransport", nb::is_weak_referenceable())
      .def_prop_ro("rank", &Transport::rank)
      .def_prop_ro("size", &Transport::size)
      .def("all_gather", &all_gather_on, "mine"_a, "timeout"_a);
  module.def("join_private_group", &join_private_group, "store"_a, "host"_a, "rank"_a, "members"_a,
             "has_lazy_gloo"_a, "timeout"_a, "make_gloo"_a,
             "Collective. Once all ranks have come, another thread calls make_gloo(prefix, "
             "address, interface, lazy, timeout).");
  module.def("join_borrowed_group", &join_borrowed_group, "store"_a, "rank"_a, "members"_a,
             "timeout"_a);
  module.def("run_all_gather", &run_all_gather, "start"_a, "close"_a, "on_device"_a, "timeout"_a,
             "roll_call"_a,
             "Waits for the Work that start(timeout) returns. Calls close() before it raises.");
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(&ExitGate::close));
}

}  // namespace rankwise::python
