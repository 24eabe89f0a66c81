// The frame around saved and taken state. Users store these bytes, so every later version must read
// them.
#pragma once

#include <cstdint>

#include "rankwise/base/wire.hpp"

namespace rankwise::detail {

/// The numbers are part of the format.
enum class SnapshotOf : std::uint8_t {
  metrics = 1,
  evaluation = 2,
  early_stopping = 3,
  taken_metrics = 4,
  taken_evaluation = 5,
};

/// The body goes after what this writes, and finish_snapshot then seals it.
Writer start_snapshot(SnapshotOf owner, std::uint32_t format = 1);
Bytes finish_snapshot(Bytes snapshot);

/// Reads the body. Raises invalid_snapshot or newer_snapshot.
Reader open_snapshot(ByteSpan snapshot, SnapshotOf owner);
/// Of a snapshot that has been opened.
std::uint32_t format_of(ByteSpan snapshot);

}  // namespace rankwise::detail
