// The only file that needs Gloo's declarations.
#include "rankwise/torch/gloo.hpp"

#include <csignal>
#include <utility>
#include <vector>

#include <ATen/ops/from_blob.h>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>

namespace rankwise {
namespace {

// Gloo's threads may write to a peer that has just died, and SIGPIPE would then end this process
// too. Those that start while this lives inherit a mask against it.
class SigpipeBlocked {
 public:
  SigpipeBlocked() {
    sigset_t sigpipe;
    sigemptyset(&sigpipe);
    sigaddset(&sigpipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &sigpipe, &before_);
  }
  SigpipeBlocked(const SigpipeBlocked&) = delete;
  SigpipeBlocked& operator=(const SigpipeBlocked&) = delete;
  ~SigpipeBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

class GlooWork final : public detail::LinkWork {
 public:
  explicit GlooWork(c10::intrusive_ptr<c10d::Work> work) : work_(std::move(work)) {}

  void wait(std::chrono::milliseconds limit) override { work_->wait(limit); }

 private:
  c10::intrusive_ptr<c10d::Work> work_;
};

class GlooLinks final : public detail::Links {
 public:
  explicit GlooLinks(c10::intrusive_ptr<c10d::Backend> gloo) : gloo_(std::move(gloo)) {}

  std::unique_ptr<detail::LinkWork> send(std::span<const std::byte> bytes, int to,
                                         int tag) override {
    std::vector<at::Tensor> tensors = tensors_over(bytes);
    return std::make_unique<GlooWork>(gloo_->send(tensors, to, tag));
  }
  std::unique_ptr<detail::LinkWork> receive(std::span<std::byte> bytes, int from,
                                            int tag) override {
    std::vector<at::Tensor> tensors = tensors_over(bytes);
    return std::make_unique<GlooWork>(gloo_->recv(tensors, from, tag));
  }

 private:
  static std::vector<at::Tensor> tensors_over(std::span<const std::byte> bytes) {
    return {at::from_blob(const_cast<std::byte*>(bytes.data()), {std::ssize(bytes)}, at::kByte)};
  }

  c10::intrusive_ptr<c10d::Backend> gloo_;
};

}  // namespace

c10::intrusive_ptr<c10d::Backend> connect_gloo(const c10::intrusive_ptr<c10d::Store>& store,
                                               int rank, int size,
                                               std::chrono::milliseconds timeout) {
  const SigpipeBlocked blocked;
  return c10::make_intrusive<c10d::ProcessGroupGloo>(
      store, rank, size, c10d::ProcessGroupGloo::Options::create_default(timeout));
}

std::unique_ptr<detail::Links> detail::make_gloo_links(const c10::intrusive_ptr<c10d::Store>& store,
                                                       int rank, int size, const GlooOrder& order) {
  using Gloo = c10d::ProcessGroupGloo;
  const SigpipeBlocked blocked;
  const Endpoint& endpoint = order.endpoint;
  const auto options = Gloo::Options::create(order.timeout);
  options->threads = 0;  // They serve only collectives.
  options->devices.push_back(endpoint.address.empty()
                                 ? Gloo::createDeviceForInterface(endpoint.interface, endpoint.lazy)
                                 : Gloo::createDeviceForHostname(endpoint.address, endpoint.lazy));
  const auto ours = c10::make_intrusive<c10d::PrefixStore>(order.prefix, store);
  return std::make_unique<GlooLinks>(c10::make_intrusive<Gloo>(ours, rank, size, options));
}

}  // namespace rankwise
