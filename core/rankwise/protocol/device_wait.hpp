#pragma once

#include "rankwise/data/backlog.hpp"
#include "rankwise/protocol/group.hpp"

namespace rankwise::detail {

/// Drains the backlog at the start of a collective call, or raises device_timeout.
///
/// A device that is late is often stuck in one of the trainer's collectives, because a rank has
/// died or failed. So this keeps checking on the other ranks, and raises what any call would.
Task<> await_device(std::shared_ptr<Channel> channel, Backlog& backlog);
inline Task<> await_device(const Group& group, Backlog& backlog) {
  return await_device(channel_of(group), backlog);
}

}  // namespace rankwise::detail
