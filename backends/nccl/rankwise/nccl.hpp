// The core, and the NCCL backend. It needs no LibTorch and no CUDA compiler.
#pragma once

#include <cstdint>

#include <cuda_runtime_api.h>
#include <nccl.h>

#include "rankwise/rankwise.hpp"

namespace rankwise {

// In all of these, `stream` is the one that the trainer's collectives run on, and must outlive the
// group's last call. Each exchange waits for the work that is on it, and has finished when its call
// returns. So two communicators never run at once, which could deadlock. Make rankwise's calls with
// the communicator's device current, and with none of the trainer's calls still ncclInProgress.
//
// What is said of aborting holds for non-blocking communicators. After a failure on a blocking one,
// a thread may still be inside NCCL: end the process.
//
// Drop a group at the same point on every rank. NCCL may not free a communicator until the other
// ranks of its node have ended theirs. rankwise waits two seconds, and then leaves that to a
// thread.

/// Collective. The ranks of `communicator`, over a split of it that is rankwise's alone. If a rank
/// does not come, the split is left pending on `communicator`, which its owner must then abort.
Group from_nccl(ncclComm_t communicator, cudaStream_t stream, const GroupOptions& options = {});

/// Collective. The ranks that pass `id`, over a new communicator on the current device.
Group from_nccl_id(const ncclUniqueId& id, int rank, int size, cudaStream_t stream,
                   const GroupOptions& options = {});

/// Collective. A new id, the same on every rank of `rendezvous`, which may come from from_mpi.
ncclUniqueId share_nccl_id(const Group& rendezvous);

/// What becomes of a borrowed communicator when an exchange on it fails.
enum class OnFailure : std::uint8_t {
  /// rankwise aborts it, and its owner must not touch the handle again.
  abort,
  /// The all-gather stays pending on it, and its owner must abort it.
  leave,
};

/// Uses the trainer's own communicator, so rankwise's calls join its sequence of collectives.
Group borrow_nccl(ncclComm_t communicator, cudaStream_t stream, OnFailure on_failure,
                  const GroupOptions& options = {});

/// A contiguous array on the current device, as a value. It is copied on `stream`, after the work
/// that is there already. Neither this nor recording the view waits for that. It is refused
/// while a graph is being captured on `stream`.
View device_view(const void* data, DType dtype, const Shape& shape, cudaStream_t stream);

}  // namespace rankwise
