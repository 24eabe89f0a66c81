#include "rankwise/nccl/link.hpp"

#include <cstring>

#include "rankwise/base/text.hpp"
#include "rankwise/nccl/cuda.hpp"

namespace rankwise::detail {
namespace {

// NCCL_COMM_BLOCKING can override any communicator's mode, so ncclInProgress is always in order.
void check_nccl(ncclResult_t result, const char* call) {
  if (result == ncclSuccess || result == ncclInProgress) return;
  throw TransportError(
      ErrorCode::transport_failed,
      concat(call, " says: ", ncclGetErrorString(result), ". Set NCCL_DEBUG=WARN to see why."));
}

ncclResult_t state_of(ncclComm_t communicator) {
  ncclResult_t state = ncclSuccess;
  check_nccl(ncclCommGetAsyncError(communicator, &state), "ncclCommGetAsyncError");
  return state;
}

// Whether the last call on it is through. Until then, nothing else may touch it or its stream.
bool has_settled(ncclComm_t communicator) {
  const ncclResult_t state = state_of(communicator);
  check_nccl(state, "NCCL");
  return state == ncclSuccess;
}

void await(Clock::time_point deadline, const auto& done) {
  if (poll_until(deadline, done)) return;
  throw TransportError(ErrorCode::transport_failed,
                       "the deadline passed: a rank did not come. Which "
                       "one is unknown, since NCCL cannot tell: see the other ranks' logs.");
}

void await_settled(ncclComm_t communicator, Clock::time_point deadline) {
  await(deadline, [communicator] { return has_settled(communicator); });
  // Before NCCL 2.26, it takes a further call for the communicator to let go of this thread.
  int size = 0;
  check_nccl(ncclCommCount(communicator, &size), "ncclCommCount");
}

ncclConfig_t private_config() {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  // Each channel has buffers of its own on the device. Frames are small, and pass through the host.
  config.maxCTAs = 2;
  return config;
}

}  // namespace

void Link::open(int device) {
  check_cuda(cudaSetDevice(device), "cudaSetDevice");
  check_cuda(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "cudaStreamCreate");
  trainer_done_ = new_event();
}

void Link::learn_place(ncclComm_t communicator) {
  check_nccl(ncclCommUserRank(communicator, &rank_), "ncclCommUserRank");
  check_nccl(ncclCommCount(communicator, &size_), "ncclCommCount");
}

void Link::create(const ncclUniqueId& id, int rank, int size, Clock::time_point deadline) {
  await_trainer(deadline);
  ncclConfig_t config = private_config();
  check_nccl(ncclCommInitRankConfig(&communicator_, size, id, rank, &config), "ncclCommInitRank");
  await_settled(communicator_, deadline);
  learn_place(communicator_);
}

void Link::split(ncclComm_t parent, Clock::time_point deadline) {
  await_trainer(deadline);  // The parent must be idle.
  learn_place(parent);
  ncclConfig_t config = private_config();
  may_abort_ = false;  // NCCL writes the handle from its own thread, once the split is through.
  splitting_ = true;
  ncclResult_t result = ncclCommSplit(parent, 0, rank_, &communicator_, &config);
  require_wanted();
  if (result == ncclSuccess || result == ncclInProgress)
    await(deadline, [&] { return (result = state_of(parent)) != ncclInProgress; });
  may_abort_ = true;  // A split that fails leaves a handle too.
  check_nccl(result, "ncclCommSplit");
  await_settled(parent, deadline);
  splitting_ = false;
  await_settled(communicator_, deadline);
}

void Link::borrow(ncclComm_t communicator, OnFailure on_failure) {
  owned_ = false;
  may_abort_ = on_failure == OnFailure::abort;
  learn_place(communicator);
  communicator_ = communicator;
}

void Link::follow(cudaStream_t trainer_stream) {
  check_cuda(cudaEventRecord(trainer_done_, trainer_stream), "cudaEventRecord");
}

// On the host, since work that was queued behind a stuck kernel could not be aborted.
void Link::await_trainer(Clock::time_point deadline) const {
  if (poll_until(deadline, [this] { return has_happened(trainer_done_); })) return;
  throw TransportError(ErrorCode::transport_failed,
                       "the trainer's stream did not finish by the deadline. It may be stuck in a "
                       "collective, for a rank that is unknown: see the other ranks' logs.");
}

void Link::require_wanted() const {
  if (disowned_) throw TransportError(ErrorCode::transport_failed, "the call was given up.");
}

ByteSpan Link::all_gather(ByteSpan mine, Clock::time_point deadline) {
  const std::size_t total = mine.size() * static_cast<std::size_t>(size_);
  const std::size_t offset = mine.size() * static_cast<std::size_t>(rank_);

  await_trainer(deadline);
  if (!staging_ || staging_->size() < total)
    staging_.emplace(total, Staging::Sides::host_and_device);
  const Staging& staging = *staging_;
  std::byte* const host = staging.host();
  std::byte* const device = staging.device();
  std::memcpy(host + offset, mine.data(), mine.size());

  require_wanted();
  await_settled(communicator_, deadline);  // It may have failed since its last use.
  pending_ = true;
  check_cuda(
      cudaMemcpyAsync(device + offset, host + offset, mine.size(), cudaMemcpyHostToDevice, stream_),
      "cudaMemcpyAsync");
  check_nccl(ncclAllGather(device + offset, device, mine.size(), ncclUint8, communicator_, stream_),
             "ncclAllGather");

  require_wanted();
  await_settled(communicator_, deadline);
  check_cuda(cudaMemcpyAsync(host, device, total, cudaMemcpyDeviceToHost, stream_),
             "cudaMemcpyAsync");
  staging.use_until_done(stream_);
  // The state is read last, since a communicator that fails ends its work too, with void results.
  await(deadline, [&] {
    const bool done = staging.idle();
    return has_settled(communicator_) && done;
  });
  pending_ = false;
  return {host, total};
}

void Link::give_up() noexcept {
  if (!may_abort_ || communicator_ == nullptr) return;
  // An abort returns once the communicator's work has ended, but our copies may still be queued.
  ncclCommAbort(std::exchange(communicator_, nullptr));
  try {
    if (staging_) staging_->use_until_done(stream_);
    pending_ = false;
  } catch (const std::exception&) {
    pending_ = true;
  }
}

bool Link::close(Clock::time_point deadline) noexcept {
  try {
    // Finalizing waits only for this rank's work. It also frees the others from waiting for it.
    if (owned_ && !splitting_ && !pending_ && communicator_ != nullptr) {
      await_settled(communicator_, deadline);
      check_nccl(ncclCommFinalize(communicator_), "ncclCommFinalize");
      await_settled(communicator_, deadline);
      ncclCommDestroy(communicator_);
    }
  } catch (const std::exception&) {
    give_up();
  }
  if (trainer_done_ != nullptr) cudaEventDestroy(trainer_done_);
  if (splitting_ || pending_) return false;
  if (stream_ != nullptr) cudaStreamDestroy(stream_);
  return true;
}

}  // namespace rankwise::detail
