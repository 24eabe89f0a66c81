// Adapts torch.distributed's Python objects to the rendezvous and the roll call of the backends.
#include "rankwise/backends/rendezvous.hpp"

#include <array>
#include <stdexcept>

#include <nanobind/stl/chrono.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "rankwise/backends/all_gather.hpp"

#include "binding.hpp"
#include "exit_gate.hpp"

namespace rankwise::python {
namespace {

using detail::RollCall;

class PythonRuntime final : public detail::Runtime {
 public:
  void block(const std::function<void()>& wait) const override {
    ExitGate::park_this_thread_at_exit();
    const nb::gil_scoped_release released;
    wait();
  }
  void check_signals() const override {
    if (PyErr_CheckSignals() != 0) throw Interrupt{nb::python_error()};
  }
  bool allows_threads() const override { return ExitGate::is_open(); }
};

const PythonRuntime python_runtime;

// A torch.distributed.Store.
class PyStore final : public detail::Store {
 public:
  explicit PyStore(const nb::object& store) : given_(store), connection_(store) {}
  ~PyStore() override {
    const std::array held{connection_.release(), given_.release()};
    const ExitGate::Pass pass;
    if (!pass.granted()) return;
    const nb::gil_scoped_acquire gil;
    for (const nb::handle object : held) object.dec_ref();
  }

  void use_own_connection() override {
    call([&] {
      // PyTorch has it from 2.8 on.
      if (nb::hasattr(given_, "clone")) connection_ = given_.attr("clone")();
    });
  }
  void set(const std::string& key, const std::string& value) override {
    call([&] { connection_.attr("set")(key, value); });
  }
  std::int64_t add(const std::string& key, std::int64_t amount) override {
    return call([&] { return nb::cast<std::int64_t>(connection_.attr("add")(key, amount)); });
  }
  bool has_all(const std::vector<std::string>& keys) override {
    return call([&] { return nb::cast<bool>(connection_.attr("check")(keys)); });
  }
  std::vector<std::string> get(const std::vector<std::string>& keys) override {
    return call([&] {
      std::vector<std::string> values;
      for (const nb::handle value : connection_.attr("multi_get")(keys)) {
        const auto bytes = nb::cast<nb::bytes>(value);
        values.emplace_back(bytes.c_str(), bytes.size());
      }
      return values;
    });
  }

 private:
  template <class Request>
  static std::invoke_result_t<Request> call(const Request& request) {
    const ExitGate::Pass pass;
    if (!pass.granted()) throw std::runtime_error("the interpreter is exiting");
    const nb::gil_scoped_acquire gil;
    try {
      return request();
    } catch (const nb::python_error& error) {
      throw std::runtime_error(nb::str(error.value()).c_str());
    }
  }

  nb::object given_;  // It may own the server, which its clone does not keep running.
  nb::object connection_;
};

// c10d fails with a RuntimeError. Any other exception goes to the caller as it is.
decltype(auto) call_c10d(const auto& call) {
  ExitGate::park_this_thread_at_exit();
  try {
    return call();
  } catch (nb::python_error& error) {
    if (!error.matches(PyExc_RuntimeError)) throw Interrupt{std::move(error)};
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

std::pair<nb::object, RollCall> join_group(
    const nb::object& store, int rank, int size, double timeout,
    const nb::typed<nb::callable, nb::object(std::string)>& connect) {
  nb::object backend;
  RollCall roll_call = detail::join_group(
      std::make_unique<PyStore>(store), rank, size, to_milliseconds(timeout),
      [&](const std::string& prefix) { backend = call_c10d([&] { return connect(prefix); }); },
      python_runtime);
  return {backend, std::move(roll_call)};
}

RollCall join_borrowed_group(const nb::object& store, int rank, int size, double timeout) {
  return detail::join_borrowed_group(std::make_unique<PyStore>(store), rank, size,
                                     to_milliseconds(timeout), python_runtime);
}

void run_all_gather(const nb::typed<nb::callable, nb::object(std::chrono::milliseconds)>& start,
                    const nb::typed<nb::callable, void()>& close, bool on_device, double timeout,
                    RollCall& roll_call) {
  PyAllGather all_gather(start, close, on_device);
  detail::run_all_gather(all_gather, to_milliseconds(timeout), &roll_call, python_runtime);
}

}  // namespace

void bind_rendezvous(nb::module_& module) {
  const nb::class_<RollCall> roll_call(module, "RollCall");
  module.def("join_group", &join_group, "store"_a, "rank"_a, "size"_a, "timeout"_a, "connect"_a,
             "Collective. Returns connect(prefix), once all ranks have come, and the roll call.");
  module.def("join_borrowed_group", &join_borrowed_group, "store"_a, "rank"_a, "size"_a,
             "timeout"_a);
  module.def("run_all_gather", &run_all_gather, "start"_a, "close"_a, "on_device"_a, "timeout"_a,
             "roll_call"_a,
             "Waits for the Work that start(timeout) returns. Calls close() before it raises.");
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(&ExitGate::close));
}

}  // namespace rankwise::python
