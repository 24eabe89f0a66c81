// A strict test double of the NCCL and CUDA calls that rankwise and its tests make. It is not NCCL,
// and shows only that a caller keeps to the documented rules. Ranks are threads of one process.
//
// Work on a stream completes late, device memory is out of the host's reach, and every misuse is
// noted. A call that it does not define, such as ncclGroupStart or ncclSend, fails to link.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace nccl_double {

inline constexpr int devices = 4;

/// The misuses since the last call.
std::vector<std::string> take_misuses();

struct Counts {
  /// Those that were made, and neither destroyed nor aborted.
  int communicators = 0;
  /// Calls so far, of cudaMalloc and cudaMallocHost.
  int allocations = 0;
  /// The channels that the newest communicator may have.
  int channels = 0;
};
Counts counts();

/// As NCCL_COMM_BLOCKING does, for the communicators that are made from now on.
void override_blocking(std::optional<bool> blocking);
/// The next collective to run fails on all its ranks: its work ends, with garbage for a result.
void fail_next_collective();
/// The next split fails on all its ranks. Each still gets a handle, which it must abort.
void fail_next_split();

}  // namespace nccl_double
