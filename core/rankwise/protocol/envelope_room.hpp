#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace rankwise::detail {

/// How much room a group's next envelope has. Room that a call wanted is kept for a while, and
/// comes back when that call is due again. All ranks tell it the same, so all get the same answer.
class EnvelopeRoom {
 public:
  /// No envelope gets more than `limit`, or than 1 MiB.
  explicit EnvelopeRoom(std::size_t limit);

  std::size_t next() const { return next_; }
  /// For each call whose envelopes agreed, with the largest figures among them.
  void note_call(std::size_t wanted, std::uint64_t longest_payload);

 private:
  // Wishes with equally many binary digits are taken for one call that recurs.
  struct Wish {
    std::size_t room = 0;
    std::uint64_t last_call = 0;
    std::uint64_t period = 0;
  };

  std::size_t most_;
  std::size_t next_;
  std::uint64_t calls_ = 0;
  std::vector<Wish> wishes_;  // By their number of digits.
};

}  // namespace rankwise::detail
