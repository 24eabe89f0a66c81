// How the ranks of a new group find each other at a store.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "rankwise/backends/endpoint.hpp"
#include "rankwise/backends/roll_call.hpp"

namespace rankwise::detail {

/// A process's place in a group.
struct Seat {
  int rank = 0;
  int size = 1;
  /// Each member's rank in the whole job, which tells apart groups that share a store. Empty stands
  /// for 0, 1, 2 and so on.
  std::vector<std::int64_t> members{};
  /// Whether its c10d can have Gloo connect lazily.
  bool has_lazy_gloo = true;
};

/// How to make the group's own Gloo backend.
struct GlooOrder {
  /// Of its store keys.
  std::string prefix;
  Endpoint endpoint;
  std::chrono::milliseconds timeout;
  std::string greeting;
};

/// Makes the backend, and returns all ranks' greetings from an all-gather on it. It runs on a side
/// thread, and may outlive the call that it is passed to, so it must own all that it uses.
using ConnectGloo = std::function<std::string(const GlooOrder&)>;

/// Collective. Waits until all ranks have come, connects them, and checks that they are the
/// members. Throws a TransportError if any of that fails.
RollCall join_group(std::unique_ptr<Store> store, const Seat& seat,
                    std::chrono::milliseconds timeout, const ConnectGloo& connect,
                    const Runtime& runtime = cpp_runtime);

/// For a borrowed backend, which is connected already. It waits for the store, but for no rank.
RollCall join_borrowed_group(std::unique_ptr<Store> store, const Seat& seat,
                             std::chrono::milliseconds timeout,
                             const Runtime& runtime = cpp_runtime);

}  // namespace rankwise::detail
