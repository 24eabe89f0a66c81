#include <algorithm>
#include <cstring>
#include <functional>
#include <memory>

#include "rankwise/backends/connecting.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/nccl.hpp"
#include "rankwise/nccl/cuda.hpp"
#include "rankwise/nccl/deadline_thread.hpp"
#include "rankwise/nccl/link.hpp"

namespace rankwise {
namespace {

using namespace std::chrono_literals;
using detail::Clock;
using detail::Link;

// After its deadline, a job has this long to end before its thread counts as stuck.
constexpr auto grace = 800ms;
constexpr auto time_to_close = 2s;

// Runs a Link on a thread of its own, so that no call on it can hold the trainer past a deadline.
class NcclTransport final : public Transport {
 public:
  using Job = std::function<void(Link&, Clock::time_point deadline)>;

  explicit NcclTransport(cudaStream_t trainer_stream) : trainer_stream_(trainer_stream) {}

  void connect(std::chrono::milliseconds timeout, const Job& job) {
    const int device = detail::current_device();
    detail::require_uncaptured(trainer_stream_);
    run(timeout, [device](Link& link, Clock::time_point /*deadline*/) { link.open(device); });
    shared_->link.follow(trainer_stream_);
    run(timeout, job);
  }

  int rank() const override { return shared_->link.rank(); }
  int size() const override { return shared_->link.size(); }

  detail::ByteSpan all_gather(detail::ByteSpan mine, std::chrono::milliseconds timeout) override {
    detail::require_uncaptured(trainer_stream_);
    // On this thread, since the per-thread default stream means another one on each.
    shared_->link.follow(trainer_stream_);
    shared_->mine.assign(mine.begin(), mine.end());
    run(timeout, [shared = shared_](Link& link, Clock::time_point deadline) {
      shared->all = link.all_gather(shared->mine, deadline);
    });
    return shared_->all;
  }

 private:
  // What a stuck thread may still use after this object has gone.
  struct Shared {
    Link link;
    detail::Bytes mine;
    detail::ByteSpan all;
  };

  void run(std::chrono::milliseconds timeout, const Job& job) {
    const Clock::time_point deadline = Clock::now() + timeout;
    try {
      const auto bound = [shared = shared_, job, deadline] { job(shared->link, deadline); };
      if (thread_.run(deadline + grace, bound)) return;
    } catch (...) {
      // An abort that waits for other ranks goes on by itself, and does not hold up the error.
      thread_.run(std::min(deadline, Clock::now()) + grace,
                  [shared = shared_] { shared->link.give_up(); });
      throw;
    }
    shared_->link.disown();
    throw TransportError(
        ErrorCode::transport_failed,
        "the deadline passed inside a call to NCCL or CUDA that blocks, and which rank is at fault "
        "is unknown. A communicator cannot be aborted safely in that state: end the process.");
  }

  cudaStream_t trainer_stream_;
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
  detail::DeadlineThread thread_{
      [shared = shared_] { return shared->link.close(Clock::now() + time_to_close); },
      time_to_close};
};

Group connect(cudaStream_t stream, const GroupOptions& options, const NcclTransport::Job& job) {
  detail::check(options);
  auto transport = std::make_unique<NcclTransport>(stream);
  detail::while_making_group([&] { transport->connect(options.timeout, job); });
  return Group(std::move(transport), options);
}

void require_on_current_device(ncclComm_t communicator) {
  const int current = detail::current_device();
  ncclResult_t state = ncclInProgress;
  int device = -1;
  if (communicator != nullptr && ncclCommGetAsyncError(communicator, &state) == ncclSuccess &&
      state == ncclSuccess && ncclCommCuDevice(communicator, &device) == ncclSuccess &&
      device == current)
    return;
  throw InputError(
      ErrorCode::invalid_argument,
      detail::concat("The communicator is null, in progress, failed or not on the current device, ",
                     current, ". Pass one whose state is ncclSuccess, after cudaSetDevice."));
}

}  // namespace

Group from_nccl(ncclComm_t communicator, cudaStream_t stream, const GroupOptions& options) {
  require_on_current_device(communicator);
  return connect(stream, options, [communicator](Link& link, Clock::time_point deadline) {
    link.split(communicator, deadline);
  });
}

Group from_nccl_id(const ncclUniqueId& id, int rank, int size, cudaStream_t stream,
                   const GroupOptions& options) {
  detail::check_rank(rank, size);
  return connect(stream, options, [id, rank, size](Link& link, Clock::time_point deadline) {
    link.create(id, rank, size, deadline);
  });
}

Group borrow_nccl(ncclComm_t communicator, cudaStream_t stream, OnFailure on_failure,
                  const GroupOptions& options) {
  require_on_current_device(communicator);
  return connect(stream, options,
                 [communicator, on_failure](Link& link, Clock::time_point /*deadline*/) {
                   link.borrow(communicator, on_failure);
                 });
}

ncclUniqueId share_nccl_id(const Group& rendezvous) {
  ncclUniqueId id{};
  const Rows shared = rendezvous.guard([&] {
    const ncclResult_t result = rendezvous.rank() == 0 ? ncclGetUniqueId(&id) : ncclSuccess;
    if (result != ncclSuccess) {
      throw InputError(ErrorCode::invalid_argument,
                       detail::concat("ncclGetUniqueId says: ", ncclGetErrorString(result),
                                      ". Check NCCL_SOCKET_IFNAME."));
    }
    return rendezvous.broadcast(std::as_bytes(std::span(&id, 1)), {.label = "NCCL id"});
  });
  std::memcpy(&id, shared.bytes(0).data(), std::min(shared.bytes(0).size(), sizeof id));
  return id;
}

}  // namespace rankwise
