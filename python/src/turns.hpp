// Calls release the GIL, so it alone does not keep other threads away from the object in use.
#pragma once

#include <cstdint>
#include <thread>

namespace rankwise::python {

enum class Use : std::uint8_t {
  none,
  /// A call that does not communicate. Other threads wait for it.
  local,
  /// A collective call. Other threads wait for it to record, but a second collective call is
  /// refused, since ranks could make the two in different orders.
  collective,
  /// A collective call that refuses all others: it may run a sink, which may wait for them.
  exclusive,
};

/// Who is using an object. Only the holder of the GIL touches it.
struct Turns {
  Use use = Use::none;
  std::thread::id user{};
  int waiting_locals = 0;
};

/// One call's turn.
class InUse {
 public:
  explicit InUse(Turns& turns, Use use = Use::local) : turns_(turns) {
    if (must_wait(use)) wait(use);
    turns_.use = use;
    turns_.user = std::this_thread::get_id();
  }
  InUse(const InUse&) = delete;
  InUse& operator=(const InUse&) = delete;
  ~InUse() { turns_.use = Use::none; }

 private:
  // Collective calls give way, or a loop of them would keep recording out for good.
  bool must_wait(Use use) const {
    return turns_.use != Use::none || (use != Use::local && turns_.waiting_locals > 0);
  }
  void wait(Use use);

  Turns& turns_;
};

}  // namespace rankwise::python
