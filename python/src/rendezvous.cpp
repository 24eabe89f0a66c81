// Adapts torch.distributed's Python objects to the rendezvous and the roll call of the backends.
#include "rankwise/backends/rendezvous.hpp"

#include <memory>
#include <stdexcept>

#include <nanobind/stl/chrono.h>
#include <nanobind/stl/vector.h>

#include "rankwise/backends/all_gather.hpp"

#include "binding.hpp"
#include "exit_gate.hpp"
#include "interruption.hpp"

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
using Connect = nb::typed<nb::callable, nb::bytes(std::string, std::string,
                                                  std::chrono::milliseconds, nb::bytes)>;

RollCall join_group(const nb::object& store, const std::string& host, int rank,
                    const Members& members, double timeout, const Connect& connect) {
  const auto connect_aside = [held = share_with_threads(connect)](const detail::GlooOrder& order) {
    return call_aside([&] {
      const nb::bytes greeting(order.greeting.data(), order.greeting.size());
      return string_of((*held)(order.prefix, order.address, order.timeout, greeting));
    });
  };
  return detail::join_group(std::make_unique<PyStore>(store, host),
                            {rank, static_cast<int>(members.size()), members},
                            to_milliseconds(timeout), connect_aside, python_runtime);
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

void bind_rendezvous(nb::module_& module) {
  const nb::class_<RollCall> roll_call(module, "RollCall");
  module.def("join_group", &join_group, "store"_a, "host"_a, "rank"_a, "members"_a, "timeout"_a,
             "connect"_a,
             "Collective. Once all ranks have come, another thread calls connect(prefix, address, "
             "timeout, greeting), which returns all ranks' greetings.");
  module.def("join_borrowed_group", &join_borrowed_group, "store"_a, "rank"_a, "members"_a,
             "timeout"_a);
  module.def("run_all_gather", &run_all_gather, "start"_a, "close"_a, "on_device"_a, "timeout"_a,
             "roll_call"_a,
             "Waits for the Work that start(timeout) returns. Calls close() before it raises.");
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(&ExitGate::close));
}

}  // namespace rankwise::python
