// Connecting the ranks of a group, once all have come.
#pragma once

#include <string>

#include "rankwise/backends/rendezvous.hpp"

namespace rankwise::detail {

/// Returns connect(order). Gloo would wait for five times its timeout, deaf to signals, for a rank
/// that has already given up. This throws a TransportError soon after any rank has.
std::string connect_mesh(const ConnectGloo& connect, const GlooOrder& order, const Seat& seat,
                         StoreThread& store, RollCall& roll_call, Clock::time_point deadline);

}  // namespace rankwise::detail
