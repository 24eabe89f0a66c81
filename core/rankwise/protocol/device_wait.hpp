#pragma once

#include "rankwise/data/backlog.hpp"
#include "rankwise/protocol/group.hpp"

namespace rankwise::detail {

/// Drains the backlog at the start of a collective call, or raises device_timeout.
///
/// A device that is late is often stuck in one of the trainer's collectives, because a rank has
/// died or failed. So this keeps checking on the other ranks, and raises what any call would.
Task<> await_device(Group group, Backlog& backlog);

}  // namespace rankwise::detail
