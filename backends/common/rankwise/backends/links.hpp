#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <span>

namespace rankwise::detail {

/// The Work of one send or receive on Gloo. It can be neither polled nor cancelled.
class LinkWork {
 public:
  virtual ~LinkWork() = default;

  /// Throws if the link is closed. If `limit` passes, it closes all of this rank's links and
  /// throws. A transfer that is half done when its link closes does not wake before its limit.
  virtual void wait(std::chrono::milliseconds limit) = 0;
};

/// The sends and receives of a Gloo backend. Each fails by throwing a std::exception, and only the
/// first on a link may block, to connect it. Messages with one tag arrive in order.
class Links {
 public:
  virtual ~Links() = default;

  virtual std::unique_ptr<LinkWork> send(std::span<const std::byte> bytes, int to, int tag) = 0;
  virtual std::unique_ptr<LinkWork> receive(std::span<std::byte> bytes, int from, int tag) = 0;
};

}  // namespace rankwise::detail
