#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

#include "rankwise/backends/store_thread.hpp"

namespace rankwise::detail {

/// A key by which a rank that has failed ends the waits of the others. A wait sees only its own
/// link close, so a sound rank that waits for a stalled one would otherwise pass for stalled too.
class Alarm {
 public:
  /// No earlier group may have had this `prefix`.
  Alarm(const std::string& prefix, int size);

  /// By then, every sound rank that waits has given up.
  std::chrono::milliseconds time_to_spread() const;

  /// It does not wait for the store, and nor does the next.
  void raise(StoreThread& store, std::uint64_t exchange) const;
  /// For each tick of a wait in `exchange`. Returns whether to give up.
  bool ends_wait(StoreThread& store, std::uint64_t exchange);

 private:
  struct News {
    std::atomic<bool> store_is_lost = false;
    /// The exchange in which some rank has failed, or 0.
    std::atomic<std::uint64_t> failed_in = 0;
  };

  std::string key_;
  std::chrono::milliseconds pause_;
  std::shared_ptr<News> news_ = std::make_shared<News>();
  // Once there is news, that of the look which brought it.
  Clock::time_point last_look_;
};

}  // namespace rankwise::detail
