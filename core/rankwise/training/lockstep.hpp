#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "rankwise/protocol/group.hpp"

namespace rankwise {

/// Keeps a loop in step where ranks have unequal or unknown numbers of batches, as a model with
/// collectives of its own needs. It costs one exchange a step.
class Lockstep {
 public:
  explicit Lockstep(Group group) : group_(std::move(group)) {}

  /// Collective. Whether there is another step: true while any rank has a batch.
  bool next(bool has_batch);
  /// The same call, for programs that run under sim::run.
  Task<bool> async_next(bool has_batch);

  /// This rank has run out and others have not. It must still make the step's collectives, on any
  /// input, and keep that input out of its gradients and metrics.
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
