// What a trainer on plain NCCL has: a stream, a communicator and arrays on its device.
#pragma once

#include <future>
#include <memory>
#include <thread>
#include <vector>

#include "nccl/ranks.hpp"

namespace rankwise::test {

inline void wait_until(const std::function<bool()>& done) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!done()) {
    expect(std::chrono::steady_clock::now() < deadline);
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
}

inline ncclResult_t settled_state(ncclComm_t communicator) {
  ncclResult_t state = ncclInProgress;
  wait_until([&] {
    expect(ncclCommGetAsyncError(communicator, &state) == ncclSuccess);
    return state != ncclInProgress;
  });
  return state;
}

class Stream {
 public:
  Stream() { expect(cudaStreamCreateWithFlags(&handle_, cudaStreamNonBlocking) == cudaSuccess); }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { cudaStreamDestroy(handle_); }

  operator cudaStream_t() const { return handle_; }
  bool idle() const { return cudaStreamQuery(handle_) == cudaSuccess; }
  void drain() const {
    wait_until([this] { return idle(); });
  }

 private:
  cudaStream_t handle_ = nullptr;
};

/// Holds up a stream for as long as it lives, as a kernel that is stuck would. It gives up after a
/// minute, so that a call which wrongly waits for it fails its test and does not hang.
class Stall {
 public:
  explicit Stall(cudaStream_t stream) {
    const auto hold = [](void* ended) {
      std::unique_ptr<Ended>(static_cast<Ended*>(ended))->wait_for(std::chrono::minutes(1));
    };
    expect(cudaLaunchHostFunc(stream, hold, new Ended(life_.get_future())) == cudaSuccess);
  }

 private:
  using Ended = std::future<void>;
  std::promise<void> life_;
};

/// Runs `action` while a graph is being captured, which must survive that.
void while_capturing(cudaStream_t stream, const auto& action) {
  expect(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) == cudaSuccess);
  action();
  cudaGraph_t graph = nullptr;
  expect(cudaStreamEndCapture(stream, &graph) == cudaSuccess);
}

/// Floats on the current device. They are never freed, since that would wait for all its work.
class DeviceFloats {
 public:
  explicit DeviceFloats(const std::vector<float>& values) : size_(values.size()) {
    expect(cudaMalloc(&device_, bytes()) == cudaSuccess);
    expect(cudaMallocHost(&pinned_, bytes()) == cudaSuccess);
    const Stream stream;
    assign(values, stream);
    stream.drain();
  }

  void* data() const { return device_; }
  /// Not to be called again until the stream has got there.
  void assign(const std::vector<float>& values, cudaStream_t stream) const {
    std::ranges::copy(values, static_cast<float*>(pinned_));
    expect(cudaMemcpyAsync(device_, pinned_, bytes(), cudaMemcpyHostToDevice, stream) ==
           cudaSuccess);
  }
  View view(cudaStream_t stream) const {
    return device_view(device_, DType::float32, {static_cast<std::int64_t>(size_)}, stream);
  }

 private:
  std::size_t bytes() const { return size_ * sizeof(float); }

  std::size_t size_;
  void* device_ = nullptr;
  void* pinned_ = nullptr;
};

struct Trainer {
  Trainer(const Group& world, bool blocking)
      : Trainer(share_nccl_id(world), world.rank(), world.size(), blocking) {}
  Trainer(const ncclUniqueId& id, int rank, int size, bool blocking) {
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = blocking ? 1 : 0;
    ncclCommInitRankConfig(&communicator, size, id, rank, &config);
    expect(settled_state(communicator) == ncclSuccess);
  }
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;
  ~Trainer() {
    if (communicator != nullptr) ncclCommAbort(communicator);
  }

  /// Queues the sum over the ranks of the gradient, which starts as 1.
  void all_reduce() const {
    ncclAllReduce(gradient.data(), gradient.data(), 1, ncclFloat32, ncclSum, communicator, stream);
    expect(settled_state(communicator) == ncclSuccess);
  }
  float read_gradient() const { return gradient.view(stream).item<float>(); }

  Stream stream;
  DeviceFloats gradient{{1.0F}};
  ncclComm_t communicator = nullptr;
};

/// The error that `action` must throw, with this code and these words in it.
template <class Type>
void expect_error(const auto& action, ErrorCode code, std::string_view words,
                  const std::source_location place = std::source_location::current()) {
  try {
    action();
  } catch (const Type& error) {
    const std::string message = error.what();
    return expect(error.code() == code && message.find(words) != std::string::npos, message, place);
  }
  expect(false, "Nothing was thrown.", place);
}

/// `action` must fail at the short timeout: not before, and not long after.
void expect_missed_deadline(const auto& action, std::string_view words,
                            const std::source_location place = std::source_location::current()) {
  const auto start = std::chrono::steady_clock::now();
  expect_error<TransportError>(action, ErrorCode::transport_failed, words, place);
  const auto waited = std::chrono::steady_clock::now() - start;
  expect(waited >= short_timeout && waited < short_timeout + std::chrono::seconds(4), "", place);
}

}  // namespace rankwise::test
