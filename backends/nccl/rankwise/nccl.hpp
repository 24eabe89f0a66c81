// The core, and the NCCL backend. It needs no LibTorch and no CUDA compiler.
#pragma once

#include <cstdint>

#include <cuda_runtime_api.h>
#include <nccl.h>

#include "rankwise/rankwise.hpp"

namespace rankwise {

/// Collective. Makes a group of the ranks of `communicator`, which rankwise splits to get a
/// communicator of its own. If a rank does not arrive, the split stays pending on `communicator`,
/// which you must then abort.
///
/// These rules hold for every NCCL group:
///
/// - `stream` is the stream of the trainer's collectives, and must outlive the group's last call.
///   Each exchange waits for the work on that stream, and has finished when its call returns. So
///   two communicators never run at once, which could deadlock.
/// - Call rankwise with the communicator's device current, and with none of the trainer's NCCL
///   calls still ncclInProgress.
/// - Aborting works for non-blocking communicators. After a failure on a blocking one, a thread may
///   still be inside NCCL, so end the process.
/// - Destroy a group at the same point on every rank. NCCL may not free a communicator until the
///   other ranks of its node have ended theirs. rankwise waits two seconds, and then leaves the
///   rest to a thread.
Group from_nccl(ncclComm_t communicator, cudaStream_t stream, const GroupOptions& options = {});

/// Collective. Makes a group of the ranks that pass `id`, with a new communicator on the current
/// device. The rules of from_nccl() apply.
Group from_nccl_id(const ncclUniqueId& id, int rank, int size, cudaStream_t stream,
                   const GroupOptions& options = {});

/// Collective. Makes an id for from_nccl_id(), and gives it to every rank of `rendezvous`. That
/// group may come from from_mpi(), for example.
ncclUniqueId share_nccl_id(const Group& rendezvous);

/// What happens to a borrowed communicator when an exchange on it fails.
enum class OnFailure : std::uint8_t {
  /// rankwise aborts the communicator, and you must not use its handle again.
  abort,
  /// The all-gather stays pending, and you must abort the communicator.
  leave,
};

/// Uses the trainer's own communicator, so rankwise's calls join the trainer's sequence of
/// collectives. The rules of from_nccl() apply.
Group borrow_nccl(ncclComm_t communicator, cudaStream_t stream, OnFailure on_failure,
                  const GroupOptions& options = {});

/// A View of contiguous memory on the current CUDA device. It queues a copy to the host on
/// `stream`, after the work that is already there. Neither this call nor recording the view waits
/// for the copy. It is refused while a CUDA graph is being captured on `stream`.
View device_view(const void* data, DType dtype, const Shape& shape, cudaStream_t stream);

}  // namespace rankwise
