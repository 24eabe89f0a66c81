#pragma once

#include <cstdint>
#include <ranges>
#include <string>
#include <string_view>

#include "rankwise/data/shape.hpp"
#include "rankwise/protocol/group.hpp"

namespace rankwise {

/// Checks the inputs of one training step, and tells all ranks the outcome. Run it before the
/// step's own collectives, so that one rank's bad batch does not leave the others waiting in them.
///
/// It reads only lengths and shapes, so it never waits for a device.
class StepCheck {
 public:
  /// Starts a check. `batch_size` is the number of samples on this rank.
  StepCheck(Group group, std::int64_t batch_size)
      : group_(std::move(group)), batch_size_(batch_size) {}

  /// Checks that a list has an item for each sample.
  template <std::ranges::sized_range List>
  StepCheck& list(std::string_view name, const List& items) {
    return length(name, static_cast<std::int64_t>(std::ranges::size(items)));
  }
  /// Checks that `length` equals the batch size.
  StepCheck& length(std::string_view name, std::int64_t length);
  /// Checks that an array's first dimension equals the batch size.
  StepCheck& array(std::string_view name, const Shape& shape);
  /// Checks that item `index` of a list of scores is shaped [] or [1].
  StepCheck& score(std::string_view name, std::int64_t index, const Shape& shape);
  /// Checks that an array of scores is shaped [batch] or [batch, 1].
  StepCheck& scores(std::string_view name, const Shape& shape);
  /// Adds a fault that you found yourself. `what` names the input, and the error message quotes
  /// `expected` and `actual`.
  StepCheck& refuse(std::string_view what, std::string_view expected, std::string_view actual);

  /// Collective. Throws invalid_step on every rank if any rank has found a fault.
  void run(const CallOptions& options = {}) const;
  /// The coroutine form of run(), for sim::run.
  Task<> async_run(const CallOptions& options = {}) const;

 private:
  Group group_;
  std::int64_t batch_size_;
  std::int64_t faults_ = 0;
  std::string first_faults_;
};

}  // namespace rankwise
