#include "rankwise/protocol/device_wait.hpp"

#include <algorithm>

#include "rankwise/protocol/channel.hpp"

namespace rankwise::detail {

Task<> await_device(std::shared_ptr<Channel> channel, Backlog& backlog) {
  using std::chrono::milliseconds;
  const milliseconds timeout = channel->options().timeout;
  const milliseconds patience = channel->size() == 1
                                    ? timeout
                                    : std::clamp(timeout / 20, milliseconds(1), milliseconds(1000));
  for (milliseconds waited = patience; !backlog.try_drain(patience); waited += patience) {
    if (waited >= timeout) raise_device_timeout(timeout);
    Request request({Operation::wait});
    Task<> checking = Channel::run(channel, std::move(request), [](Inbox& /*inbox*/) {});
    co_await checking;
  }
}

}  // namespace rankwise::detail
