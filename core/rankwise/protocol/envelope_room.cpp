#include "rankwise/protocol/envelope_room.hpp"

#include <algorithm>
#include <bit>

#include "rankwise/protocol/frame.hpp"

namespace rankwise::detail {
namespace {

// Every protocol version opens with an envelope of 512 bytes, so any two can tell that they differ.
constexpr std::size_t least_envelope_room = 512 - frame_overhead;
constexpr std::size_t most_envelope_room = std::size_t{1} << 20;
// Enough for the other calls of one training step.
constexpr std::size_t fewest_calls_kept = 8;

}  // namespace

EnvelopeRoom::EnvelopeRoom(std::size_t limit)
    : most_(std::min(limit, most_envelope_room)), next_(least_envelope_room) {}

void EnvelopeRoom::note_call(std::size_t wanted, std::uint64_t longest_payload) {
  ++calls_;
  // Room that would not hold the payload anyway would only slow the next calls.
  if (wanted > least_envelope_room && longest_payload <= most_) {
    wanted = std::min(wanted, most_);
    const auto digits = static_cast<std::size_t>(std::bit_width(wanted));
    if (digits >= wishes_.size()) wishes_.resize(digits + 1);
    Wish& wish = wishes_[digits];
    wish = {std::max(wish.room, wanted), calls_, wish.room > 0 ? calls_ - wish.last_call : 0};
  }
  next_ = least_envelope_room;
  for (const Wish& wish : wishes_) {
    if (wish.room == 0) continue;
    // A small room wastes little, so it is kept for longer.
    const std::uint64_t age = calls_ + 1 - wish.last_call;
    if (age <= std::max(fewest_calls_kept, most_ / wish.room) || age == wish.period)
      next_ = wish.room;
  }
}

}  // namespace rankwise::detail
