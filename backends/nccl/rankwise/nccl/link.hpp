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
/// One thread at a time uses it. Only close() frees anything, so a link that is never closed
/// leaves all in place for the work that may still refer to it.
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

  /// After a failure: aborts the communicator if that is rankwise's to do.
  void give_up() noexcept;
  void close(Clock::time_point deadline) noexcept;

  /// For another thread: the caller has stopped waiting, so the communicator is to be left alone.
  void disown() { disowned_ = true; }

 private:
  void learn_place(ncclComm_t communicator);
  void await_trainer(Clock::time_point deadline) const;
  void require_wanted() const;

  // What NCCL's own threads may use after a call was given up on.
  struct Operands {
    ncclComm_t communicator = nullptr;
    cudaStream_t stream = nullptr;
    std::optional<Staging> staging;
  };

  Operands* operands_ = new Operands;
  bool owned_ = true;
  bool may_abort_ = true;
  // A split or an all-gather has begun, and has neither ended nor been aborted.
  bool pending_ = false;
  std::atomic<bool> disowned_ = false;
  int rank_ = 0;
  int size_ = 0;
  cudaEvent_t trainer_done_ = nullptr;
};

}  // namespace rankwise::detail
