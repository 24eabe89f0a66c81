#include <algorithm>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <ATen/ops/empty.h>
#include <c10/core/InferenceMode.h>
#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include "rankwise/backends/all_gather.hpp"
#include "rankwise/backends/private_group.hpp"
#include "rankwise/backends/rendezvous.hpp"
#include "rankwise/backends/worker.hpp"
#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/torch/gloo.hpp"
#include "rankwise/torch/group.hpp"

namespace rankwise {
namespace {

using detail::concat;
using detail::RollCall;
using StorePointer = c10::intrusive_ptr<c10d::Store>;

class C10dStore final : public detail::Store {
 public:
  explicit C10dStore(const StorePointer& store) : given_(store), connection_(store) {}

  void use_own_connection() override { connection_ = given_->clone(); }
  std::string host() override {
    StorePointer store = given_;
    while (auto* const prefixed = dynamic_cast<c10d::PrefixStore*>(store.get()))
      store = prefixed->getUnderlyingStore();
    const auto* const client = dynamic_cast<const c10d::TCPStore*>(store.get());
    return client != nullptr ? client->getHost() : "";
  }
  void set(const std::string& key, const std::string& value) override {
    connection_->set(key, value);
  }
  std::string compare_set(const std::string& key, const std::string& expected,
                          const std::string& desired) override {
    return connection_->compareSet(key, expected, desired);
  }
  void remove(const std::string& key) override { connection_->deleteKey(key); }
  bool has_all(const std::vector<std::string>& keys) override { return connection_->check(keys); }
  std::vector<std::string> get(const std::vector<std::string>& keys) override {
    std::vector<std::string> values;
    for (const auto& value : connection_->multiGet(keys))
      values.emplace_back(value.begin(), value.end());
    return values;
  }

 private:
  StorePointer given_;  // It may own the server, which its clone does not keep running.
  StorePointer connection_;
};

// The first bytes of `memory`, which grows to the largest exchange so far.
at::Tensor cut(at::Tensor& memory, std::int64_t size, const at::TensorOptions& options) {
  // An inference tensor could not be written to by Gloo's thread, nor by a later call.
  const c10::InferenceMode normal_tensors(false);
  if (!memory.defined() || memory.numel() < size) memory = at::empty({size}, options);
  return memory.narrow(0, 0, size);
}

// Over the all-gather of a backend that is borrowed.
class C10dTransport final : public Transport, private detail::AllGather {
 public:
  C10dTransport(c10::intrusive_ptr<c10d::Backend> backend, c10::Device device,
                std::optional<RollCall> roll_call)
      : rank_(backend->getRank()),
        size_(backend->getSize()),
        backend_(std::move(backend)),
        device_(device),
        roll_call_(std::move(roll_call)) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  std::span<const std::byte> all_gather(std::span<const std::byte> mine,
                                        std::chrono::milliseconds timeout) override {
    mine_ = mine;
    detail::run_all_gather(*this, timeout, roll_call_ ? &*roll_call_ : nullptr);
    work_.reset();
    reply_ = reply_.cpu();
    return {static_cast<const std::byte*>(reply_.const_data_ptr()), reply_.nbytes()};
  }

 private:
  bool on_device() const override { return !device_.is_cpu(); }

  void start(std::chrono::milliseconds timeout) override {
    const at::Tensor host =
        cut(my_memory_, std::ssize(mine_), at::dtype(at::kByte).pinned_memory(device_.is_cuda()));
    std::memcpy(host.mutable_data_ptr(), mine_.data(), mine_.size());
    // A blocking copy would wait, with no deadline, for all that is on the stream.
    std::vector<at::Tensor> inputs{host.to(device_, at::kByte, /*non_blocking=*/true)};
    reply_ = cut(memory_, size_ * std::ssize(mine_), inputs.front().options())
                 .view({size_, std::ssize(mine_)});
    std::vector<std::vector<at::Tensor>> outputs{reply_.unbind()};
    work_ = backend_->allgather(outputs, inputs, {.timeout = timeout});
  }

  bool is_completed() override { return work_->isCompleted(); }
  void wait(std::chrono::milliseconds limit) override { work_->wait(limit); }

  void close() override {
    // Destroying the backend would wait for pending work.
    const bool pending = work_ && !work_->isCompleted();
    work_.reset();
    if (!pending) backend_.reset();
  }

  int rank_;
  int size_;
  c10::intrusive_ptr<c10d::Backend> backend_;
  c10::Device device_;
  std::span<const std::byte> mine_;
  c10::intrusive_ptr<c10d::Work> work_;
  // Tensors own the memory, since work that timed out may still touch it.
  at::Tensor my_memory_;
  at::Tensor memory_;
  at::Tensor reply_;
  std::optional<RollCall> roll_call_;
};

template <class T>
void require_given(const c10::intrusive_ptr<T>& pointer, std::string_view what) {
  if (pointer) return;
  throw InputError(ErrorCode::invalid_argument,
                   concat("The ", what, " is null. Pass the trainer's, or use from_launcher()."));
}

c10::Device exchange_device(const c10d::ProcessGroup& group) {
  const std::vector<c10::Device> accepted = group.getDeviceTypes();
  if (accepted.empty()) {
    throw InputError(ErrorCode::invalid_argument,
                     "The process group has no backend to borrow. Set one, or use from_torch().");
  }
  // Gloo lists CUDA first, even in builds that have none.
  if (std::ranges::any_of(accepted, &c10::Device::is_cpu)) return at::kCPU;
  // The entries have no index, which stands for the current device.
  return group.getBoundDeviceId().value_or(accepted.front());
}

}  // namespace

Group from_store(const StorePointer& store, int rank, int size, const GroupOptions& options) {
  require_given(store, "store");
  detail::check_rank(rank, size);
  detail::check(options);
  const auto make_links = [store, rank, size](const detail::GlooOrder& order) {
    return detail::make_gloo_links(store, rank, size, order);
  };
  auto transport = detail::join_private_group(std::make_unique<C10dStore>(store), {rank, size},
                                              options.timeout, make_links);
  return detail::with_worker(Group(std::move(transport), options));
}

Group from_torch(const c10::intrusive_ptr<c10d::ProcessGroup>& group, const GroupOptions& options) {
  require_given(group, "process group");
  require_given(group->getStore(), "process group's store");
  // In the versions of LibTorch that this builds with, each group's store has its own prefix.
  return from_store(group->getStore(), group->getRank(), group->getSize(), options);
}

Group borrow_torch(const c10::intrusive_ptr<c10d::ProcessGroup>& group,
                   const GroupOptions& options) {
  require_given(group, "process group");
  detail::check(options);
  const c10::Device device = exchange_device(*group);
  std::optional<RollCall> roll_call;
  if (const StorePointer store = group->getStore()) {
    roll_call.emplace(detail::join_borrowed_group(
        std::make_unique<C10dStore>(store), {group->getRank(), group->getSize()}, options.timeout));
  }
  return Group(std::make_unique<C10dTransport>(group->getBackend(device.type()), device,
                                               std::move(roll_call)),
               options);
}

Group borrow_torch(const c10::intrusive_ptr<c10d::Backend>& backend, c10::Device device,
                   const GroupOptions& options) {
  require_given(backend, "backend");
  return Group(std::make_unique<C10dTransport>(backend, device, std::nullopt), options);
}

}  // namespace rankwise
