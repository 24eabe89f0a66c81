#pragma once

#include <atomic>
#include <optional>

#include "rankwise/backends/polling.hpp"
#include "rankwise/base/wire.hpp"
#include "rankwise/nccl.hpp"
#include "rankwise/nccl/staging.hpp"

namespace rankwise::detail {

/// A communicator, with the stream and the staging memory that exchanges on it use. NCCL has no
/// timeouts, so each wait here polls against a deadline, and nothing ever synchronises a stream.
///
/// One thread makes all its calls to NCCL. Before 2.27, NCCL keeps a call in its caller's
/// thread-local storage, and the communicator points there until the call has been seen to succeed.
class Link {
 public:
  /// First this, and then one of the three ways to get a communicator.
  void open(int device);
  void create(const ncclUniqueId& id, int rank, int size, Clock::time_point deadline);
  void split(ncclComm_t parent, Clock::time_point deadline);
  void borrow(ncclComm_t communicator, OnFailure on_failure);

  int rank() const { return rank_; }
  int size() const { return size_; }

  /// Makes the next split or exchange wait for what is on the trainer's stream now. It never
  /// blocks.
  void follow(cudaStream_t trainer_stream);
  /// The result lasts until the next exchange.
  ByteSpan all_gather(ByteSpan mine, Clock::time_point deadline);

  // NCCL frees a communicator only once the connected ranks of its node have ended theirs, so these
  // two can block for as long as one of those lives.

  /// After a failure: aborts the communicator if that is rankwise's to do.
  void give_up() noexcept;
  /// Returns false if NCCL may still refer to this link or to its thread. Both must then stay.
  bool close(Clock::time_point deadline) noexcept;

  /// For another thread: the caller has stopped waiting, so the communicator is to be left alone.
  void disown() { disowned_ = true; }

 private:
  void learn_place(ncclComm_t communicator);
  void await_trainer(Clock::time_point deadline) const;
  void require_wanted() const;

  ncclComm_t communicator_ = nullptr;
  cudaStream_t stream_ = nullptr;
  std::optional<Staging> staging_;
  bool owned_ = true;
  bool may_abort_ = true;
  // A split has begun, and has not succeeded. Only the parent's owner can abort it.
  bool splitting_ = false;
  // An all-gather has begun, and has neither ended nor been aborted.
  bool pending_ = false;
  std::atomic<bool> disowned_ = false;
  int rank_ = 0;
  int size_ = 0;
  cudaEvent_t trainer_done_ = nullptr;
};

}  // namespace rankwise::detail
