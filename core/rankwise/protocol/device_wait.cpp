#include "rankwise/protocol/device_wait.hpp"

#include <algorithm>

#include "rankwise/protocol/channel.hpp"

namespace rankwise::detail {

Task<> await_device(Group group, Backlog& backlog) {
  using std::chrono::milliseconds;
  const milliseconds timeout = group.options().timeout;
  const milliseconds patience =
      group.size() == 1 ? timeout : std::clamp(timeout / 20, milliseconds(1), milliseconds(1000));
  for (milliseconds waited = patience; !backlog.try_drain(patience); waited += patience) {
    if (waited >= timeout) raise_device_timeout(timeout);
    Request request({Operation::wait});
    Task<bool> checking =
        Channel::run(channel_of(group), std::move(request), [](Inbox& /*inbox*/) { return true; });
    co_await checking;
  }
}

}  // namespace rankwise::detail
