#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "rankwise/protocol/group.hpp"

namespace rankwise {

/// Keeps every rank in a loop until all ranks have run out of batches. A model that makes
/// collective calls of its own needs this when ranks have unequal or unknown numbers of batches. It
/// costs one exchange a step.
class Lockstep {
 public:
  /// Starts a loop on this group.
  explicit Lockstep(Group group) : group_(std::move(group)) {}

  /// Collective. Returns whether to take another step, which is true while any rank has a batch.
  bool next(bool has_batch);
  /// The coroutine form of next(), for sim::run.
  Task<bool> async_next(bool has_batch);

  /// Whether this rank has run out of batches while others have not. It must still make the step's
  /// collective calls, on any input, and keep that input out of its gradients and metrics.
  bool filler() const { return filler_; }
  /// How many steps have begun, which is the same on every rank.
  std::int64_t steps() const { return steps_; }

 private:
  Group group_;
  std::int64_t steps_ = 0;
  bool filler_ = false;
};

namespace detail {

/// What a rank wants next, in a loop over an evaluation's batches.
enum class Wish : std::uint8_t {
  batch,
  /// It has run out, and needs nothing from the others to take a filler step.
  filler,
  /// It has never had a batch.
  loan,
  flush,
  /// It is about to save or finish.
  close,
};

struct Turn {
  /// Every rank flushes now. Those that wished for something else then wish again.
  bool flush = false;
  bool step = false;
  /// The rank that broadcasts its batch before the step, if any asked for a loan.
  std::optional<int> lender{};
};

/// Collective. A lockstep in which ranks also serve each other's flushes and lend batches.
Task<Turn> async_take_turn(const Group& group, Wish wish, std::int64_t steps);

}  // namespace detail

}  // namespace rankwise
