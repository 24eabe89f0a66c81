#include "replicas.hpp"

#include <cstdlib>
#include <exception>
#include <stdexcept>
#include <string>

#include <ATen/Parallel.h>
#include <ATen/ops/cat.h>
#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#ifdef USE_C10D_NCCL
#include <c10/cuda/CUDAFunctions.h>
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>
#endif

#include "rankwise/torch.hpp"

namespace trainer {

Replicas::Replicas(const example::Place& place, std::chrono::milliseconds timeout) {
  const auto store = c10::make_intrusive<c10d::PrefixStore>("gradients", place.store);
#ifdef USE_C10D_NCCL
  if (const int gpus = c10::cuda::device_count(); gpus > 0) {
    const char* const from_launcher = std::getenv("LOCAL_RANK");
    const int local_rank = from_launcher != nullptr ? std::stoi(from_launcher) : place.rank;
    if (local_rank >= gpus && std::getenv("NCCL_HOSTID") == nullptr) {
      throw std::runtime_error("There are more ranks than GPUs, which NCCL refuses. Give --world " +
                               std::to_string(gpus) + ", or --share-gpu.");
    }
    device_ = at::Device(at::kCUDA, static_cast<at::DeviceIndex>(local_rank % gpus));
    c10::cuda::set_device(device_.index());
    const auto options = c10d::ProcessGroupNCCL::Options::create();
    options->timeout = 2 * timeout;  // Its watchdog ends the process, so rankwise must be first.
    backend_ = c10::make_intrusive<c10d::ProcessGroupNCCL>(store, place.rank, place.size, options);
    return;
  }
#endif
  at::set_num_threads(1);  // The ranks share the cores.
  backend_ = rankwise::connect_gloo(store, place.rank, place.size, timeout);
}

Replicas::~Replicas() {
  // An orderly end waits for the other ranks, which may be gone.
  if (std::uncaught_exceptions() > 0) {
    backend_->abort();
  } else {
    backend_->shutdown();
  }
}

void Replicas::average_gradients(const std::vector<at::Tensor>& parameters,
                                 const at::Tensor& tokens) const {
  // The count travels with the gradients, so a step has one all-reduce.
  std::vector<at::Tensor> pieces{tokens.to(at::kFloat).view(1)};
  for (const at::Tensor& parameter : parameters) pieces.push_back(parameter.grad().flatten());
  std::vector<at::Tensor> sums{at::cat(pieces)};
  backend_->allreduce(sums)->wait();

  const at::Tensor means = sums[0].div(sums[0][0]);
  std::int64_t offset = 1;
  for (const at::Tensor& parameter : parameters) {
    parameter.grad().copy_(means.narrow(0, offset, parameter.numel()).view_as(parameter));
    offset += parameter.numel();
  }
}

}  // namespace trainer
