#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace rankwise {

/// The interface of a backend: an all-gather of bytes. Implement it to run rankwise over your own
/// communication library, and pass it to Group's constructor.
class Transport {
 public:
  Transport() = default;
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  virtual ~Transport() = default;

  /// This process's rank, from 0.
  virtual int rank() const = 0;
  /// The number of ranks.
  virtual int size() const = 0;

  /// Returns every rank's bytes, joined in rank order. The result must stay valid until the next
  /// call.
  ///
  /// All ranks pass the same number of bytes: never zero, and at most
  /// `max(2^24 / size(), 2^16) + 184`. The call must end within about `timeout`.
  ///
  /// To fail, throw. If the backend knows which ranks did not arrive, throw a TransportError with
  /// rank_absent and those ranks. Otherwise throw any std::exception. rankwise makes no more calls
  /// after a failure.
  virtual std::span<const std::byte> all_gather(std::span<const std::byte> mine,
                                                std::chrono::milliseconds timeout) = 0;

  /// Optional: a gather in which rank r sends `sizes[r]` bytes. Returns each rank's bytes. Some
  /// sizes may be 0, but not all, and each is within the limit of all_gather(). With a `root`, only
  /// the root's result is read, and the other ranks may return once they have sent their bytes.
  ///
  /// The default pads all ranks to the largest size and calls all_gather().
  virtual std::vector<std::span<const std::byte>> gather_unequal(std::span<const std::byte> mine,
                                                                 std::span<const std::size_t> sizes,
                                                                 std::optional<int> root,
                                                                 std::chrono::milliseconds timeout);

 private:
  std::vector<std::byte> padded_;
};

}  // namespace rankwise
