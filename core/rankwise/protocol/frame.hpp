// What one rank sends in one exchange. The first frame of an operation is its envelope.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "rankwise/base/limits.hpp"
#include "rankwise/base/wire.hpp"

namespace rankwise::detail {

inline constexpr std::uint32_t protocol_version = 2;

/// The numbers are part of the wire format.
enum class Operation : std::uint8_t {
  fail = 1,
  gather = 2,
  broadcast = 3,
  any = 4,
  all = 5,
  sync = 6,
  finish_ids = 7,
  finish_values = 8,
  check = 9,
  reduce = 10,
  flush = 11,
  save = 12,
  wait = 13,
};

/// What all ranks must have in common for their calls to be the same one.
struct Call {
  Operation operation;
  std::string_view label{};
  std::optional<std::int64_t> step{};

  friend bool operator==(const Call&, const Call&) = default;
};

/// As in: sync "eval" at step 10.
std::string to_string(const Call& call);

struct Frame {
  int sender = 0;
  /// How many exchanges the group made before this one.
  std::uint64_t sequence = 0;
  Call call;
  std::uint64_t payload_size = 0;
  /// The room that the sender asks later envelopes to have.
  std::uint32_t room_wanted = 0;
  /// The part of the payload that this frame carries.
  ByteSpan slice{};
};

/// A frame is this much longer than the room that it has for a slice.
inline constexpr std::size_t frame_overhead = 56 + limits::label_bytes;

/// Makes `out` the frame, filled up with zeros to have `room` for its slice.
void write_frame(Bytes& out, const Frame& frame, std::size_t room);
/// The same in two steps, for a slice that the caller appends to `out` in between.
void start_frame(Bytes& out, const Frame& frame, std::size_t room);
/// Returns the slice.
ByteSpan finish_frame(Bytes& out, std::size_t room);
/// The result borrows from `bytes`. Raises corrupt_message or version_mismatch.
Frame read_frame(ByteSpan bytes, int sender);

/// For two frames that are known to be whole.
bool have_same_checksum(ByteSpan left, ByteSpan right);

/// The call that a frame belongs to, for traces.
std::string describe_frame(ByteSpan bytes, int sender);

}  // namespace rankwise::detail
