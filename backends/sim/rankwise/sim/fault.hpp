#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

namespace rankwise::sim {

/// A failure to inject into one rank, in one exchange.
struct Fault {
  /// The kinds of failure.
  enum class Kind : std::uint8_t {
    /// The rank never communicates again. Its own call fails at once.
    die,
    /// The rank sleeps past the others' deadline. Its own call fails after theirs.
    stall,
    /// Fault::damage alters the rank's bytes in transit.
    damage,
  };

  /// What goes wrong.
  Kind kind;
  /// The rank that fails.
  int rank;
  /// How many exchanges complete before the failure.
  std::int64_t exchange = 0;
  /// For `die` and `stall`: the ranks that still receive the failing rank's bytes, and so complete
  /// the exchange. For `damage`: the ranks that receive damaged bytes, or all ranks if this is
  /// empty.
  std::vector<int> reaches{};
  /// For `damage`: the function that alters the bytes.
  std::function<void(std::vector<std::byte>&)> damage{};
};

}  // namespace rankwise::sim
