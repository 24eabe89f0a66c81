#pragma once

#include <chrono>
#include <cstddef>
#include <span>

namespace rankwise {

/// All that a backend provides. It moves bytes and knows nothing of their meaning.
class Transport {
 public:
  Transport() = default;
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  virtual ~Transport() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;

  /// Returns every rank's bytes, joined in rank order. The result stays valid until the next call.
  ///
  /// All ranks pass the same number of bytes: never zero, and up to max(2^24 / size(), 2^16) + 184.
  /// The call must end within about `timeout`. To fail, throw: a TransportError with rank_absent
  /// and the ranks that did not come, if the backend knows any, and any std::exception otherwise.
  /// It is not called again after that.
  virtual std::span<const std::byte> all_gather(std::span<const std::byte> mine,
                                                std::chrono::milliseconds timeout) = 0;
};

}  // namespace rankwise
