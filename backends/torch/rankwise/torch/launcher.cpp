#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>
#include <unistd.h>

#include "rankwise/backends/roll_call.hpp"
#include "rankwise/backends/side_thread.hpp"
#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/torch/group.hpp"

namespace rankwise {
namespace {

using detail::concat;

std::string_view variable(const char* name) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): only read here
  return value != nullptr ? value : "";
}

std::string_view required(const char* name) {
  if (!variable(name).empty()) return variable(name);
  throw InputError(
      ErrorCode::invalid_argument,
      concat(
          "The environment has no ", name,
          ". Start the program with torchrun --no-python; or use Group::solo() for one process."));
}

template <class Integer>
Integer required_number(const char* name) {
  const std::string_view text = required(name);
  Integer number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc() && end == text.data() + text.size()) return number;
  throw InputError(
      ErrorCode::invalid_argument,
      concat(name, " is ", detail::quote(text), ". Set it to a whole number within its range."));
}

// c10d listens on every interface, which a job that meets on loopback has no use for.
int bind_loopback(std::uint16_t port) {
  const int descriptor = socket(AF_INET, SOCK_STREAM, 0);
  if (descriptor < 0) return -1;
  fcntl(descriptor, F_SETFD, FD_CLOEXEC);  // macOS has no SOCK_CLOEXEC.
  const int on = 1;
  setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(port);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  if (bind(descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
      listen(descriptor, SOMAXCONN) == 0) {
    return descriptor;
  }
  close(descriptor);
  return -1;
}

c10::intrusive_ptr<c10d::Store> join_store(const std::string& host, std::uint16_t port, int rank,
                                           std::chrono::milliseconds timeout) {
  // torchrun's agent serves the store itself. The variable can also hold "False".
  const bool serves = rank == 0 && variable("TORCHELASTIC_USE_AGENT_STORE") != "True";
  c10d::TCPStoreOptions options{.port = port,
                                .isServer = serves,
                                .waitWorkers = false,
                                .timeout = timeout,
                                .multiTenant = true};
  if (serves && (host == "127.0.0.1" || host == "localhost")) {
    // If the port is taken, c10d shares this process's own server on it or reports the clash.
    if (const int descriptor = bind_loopback(port); descriptor >= 0)
      options.masterListenFd = descriptor;
  }
  try {
    // c10d waits for good if the host accepts the connection and is stopped.
    const auto store = detail::SideThread().ask(
        detail::Clock::now() + timeout + std::chrono::milliseconds(500),
        [host, options] { return c10::make_intrusive<c10d::TCPStore>(host, options); });
    if (!store) throw detail::DeadlinePassed();
    return *store;
  } catch (const std::exception& cause) {
    throw TransportError(ErrorCode::transport_failed,
                         concat("Cannot reach the launcher's store at ", host, ":", port,
                                ". Check MASTER_ADDR and MASTER_PORT, and that the process which "
                                "serves it is running. ",
                                detail::describe_cause(cause)));
  }
}

c10::intrusive_ptr<c10d::Store> whole_launcher_store(std::chrono::milliseconds timeout) {
  const auto rank = required_number<int>("RANK");
  const auto size = required_number<int>("WORLD_SIZE");
  const auto port = required_number<std::uint16_t>("MASTER_PORT");
  detail::check_rank(rank, size);
  return join_store(std::string(required("MASTER_ADDR")), port, rank, timeout);
}

}  // namespace

c10::intrusive_ptr<c10d::Store> launcher_store(std::chrono::milliseconds timeout) {
  // The agent's store outlives a restart, along with the keys of the attempt that failed.
  return c10::make_intrusive<c10d::PrefixStore>(
      concat("attempt ", variable("TORCHELASTIC_RESTART_COUNT")), whole_launcher_store(timeout));
}

Group from_launcher(const GroupOptions& options) {
  detail::check(options);
  // Each node counts its own restarts, so they may differ. A group needs no such prefix.
  const auto store = whole_launcher_store(options.timeout);
  return from_store(store, required_number<int>("RANK"), required_number<int>("WORLD_SIZE"),
                    options);
}

}  // namespace rankwise
