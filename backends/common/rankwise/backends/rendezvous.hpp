// How the ranks of a new group find each other at a store.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "rankwise/backends/roll_call.hpp"

namespace rankwise::detail {

/// Collective. Waits until all ranks have come, and then calls connect(prefix), which makes the
/// group's own backend with store keys under that prefix. Throws a TransportError if either fails.
RollCall join_group(std::unique_ptr<Store> store, int rank, int size,
                    std::chrono::milliseconds timeout,
                    const std::function<void(const std::string& prefix)>& connect,
                    const Runtime& runtime = cpp_runtime);

/// For a borrowed backend, which is connected already. It waits for the store, but for no rank.
RollCall join_borrowed_group(std::unique_ptr<Store> store, int rank, int size,
                             std::chrono::milliseconds timeout,
                             const Runtime& runtime = cpp_runtime);

}  // namespace rankwise::detail
