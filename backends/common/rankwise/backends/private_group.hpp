// The transport of a Gloo group that is rankwise's alone.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "rankwise/backends/links.hpp"
#include "rankwise/backends/rendezvous.hpp"
#include "rankwise/protocol/transport.hpp"

namespace rankwise::detail {

/// Makes the Gloo backend. It runs on a side thread, and may outlive the call that it is passed to,
/// so it must own all that it uses.
using MakeLinks = std::function<std::unique_ptr<Links>(const GlooOrder&)>;

/// Collective, and it throws as join_group does. The transport gathers by Bruck's schedule, and
/// uses only the links of that. Any thread may call it, one at a time.
std::unique_ptr<Transport> join_private_group(std::unique_ptr<Store> store, const Seat& seat,
                                              std::chrono::milliseconds timeout,
                                              const MakeLinks& make_links,
                                              const Runtime& runtime = cpp_runtime);

}  // namespace rankwise::detail
