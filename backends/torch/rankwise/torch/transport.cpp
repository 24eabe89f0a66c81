#include <algorithm>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include <ATen/ops/empty.h>
#include <c10/core/InferenceMode.h>
#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

#include "rankwise/backends/connecting.hpp"
#include "rankwise/backends/polling.hpp"
#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/torch/gloo.hpp"
#include "rankwise/torch/group.hpp"
#include "rankwise/torch/roll_call.hpp"

namespace rankwise {
namespace {

using detail::Clock;
using detail::concat;
using detail::RollCall;
using StorePointer = c10::intrusive_ptr<c10d::Store>;

// c10 appends a backtrace, and Gloo some lines of advice.
std::string first_line(const std::exception& error) {
  const std::string_view text = error.what();
  return std::string(text.substr(0, text.find('\n')));
}

[[noreturn]] void raise_failure(const std::exception& error, RollCall* roll_call,
                                Clock::time_point deadline) {
  const std::string cause = concat(" c10d says: ", first_line(error));
  const auto absent = roll_call != nullptr ? roll_call->find_absent(deadline) : std::nullopt;
  if (absent && !absent->empty()) {
    throw TransportError(
        ErrorCode::rank_absent,
        concat(detail::list_ranks(*absent),
               " died, stalled or skipped the call. See the log there, or raise the "
               "timeout if it was only slow.",
               cause),
        *absent);
  }
  throw TransportError(
      ErrorCode::transport_failed,
      concat(absent ? "every rank reached the call, so the network failed or one came too late."
                    : "which rank is at fault is unknown, since no store could tell.",
             " See the other ranks' logs.", cause));
}

// The first bytes of `memory`, which grows to the largest exchange so far.
at::Tensor cut(at::Tensor& memory, std::int64_t size, const at::TensorOptions& options) {
  // An inference tensor could not be written to by Gloo's thread, nor by a later call.
  const c10::InferenceMode normal_tensors(false);
  if (!memory.defined() || memory.numel() < size) memory = at::empty({size}, options);
  return memory.narrow(0, 0, size);
}

class C10dTransport final : public Transport {
 public:
  C10dTransport(c10::intrusive_ptr<c10d::Backend> backend, c10::Device device,
                std::unique_ptr<RollCall> roll_call)
      : rank_(backend->getRank()),
        size_(backend->getSize()),
        backend_(std::move(backend)),
        device_(device),
        roll_call_(std::move(roll_call)) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  detail::ByteSpan all_gather(detail::ByteSpan mine, std::chrono::milliseconds timeout) override {
    const Clock::time_point deadline = Clock::now() + timeout;
    c10::intrusive_ptr<c10d::Work> work;
    if (roll_call_) roll_call_->enter_exchange();
    try {
      const at::Tensor host =
          cut(my_memory_, std::ssize(mine), at::dtype(at::kByte).pinned_memory(device_.is_cuda()));
      std::memcpy(host.mutable_data_ptr(), mine.data(), mine.size());
      // A blocking copy would wait, with no deadline, for all that is on the stream.
      std::vector<at::Tensor> inputs{host.to(device_, at::kByte, /*non_blocking=*/true)};
      const at::Tensor all = cut(memory_, size_ * std::ssize(mine), inputs.front().options())
                                 .view({size_, std::ssize(mine)});
      std::vector<std::vector<at::Tensor>> outputs{all.unbind()};

      work = backend_->allgather(outputs, inputs, {.timeout = timeout});
      if (device_.is_cpu()) {
        // Gloo applies the option to each of its steps, so the wait needs a limit too.
        work->wait(timeout + std::chrono::milliseconds(50));
      } else {
        // On NCCL a wait that expires aborts the communicator, and one without a limit does not
        // block the host at all. The trainer's watchdog, with the group's own timeout, still
        // applies.
        if (!detail::poll_until(deadline, [&] { return work->isCompleted(); }))
          throw std::runtime_error("the deadline passed");
        work->wait();
      }
      reply_ = all.cpu();
    } catch (const std::exception& error) {
      // Closing a private group's connections frees the ranks that still wait on this one.
      if (!work || work->isCompleted()) {
        work.reset();
        backend_.reset();
      }
      raise_failure(error, roll_call_.get(), deadline);
    }
    if (roll_call_) roll_call_->leave_exchange();
    return {static_cast<const std::byte*>(reply_.const_data_ptr()), reply_.nbytes()};
  }

 private:
  int rank_;
  int size_;
  c10::intrusive_ptr<c10d::Backend> backend_;
  c10::Device device_;
  std::unique_ptr<RollCall> roll_call_;
  // Tensors own the memory, since work that timed out may still touch it.
  at::Tensor my_memory_;
  at::Tensor memory_;
  at::Tensor reply_;
};

template <class T>
void require_given(const c10::intrusive_ptr<T>& pointer, std::string_view what) {
  if (pointer) return;
  throw InputError(ErrorCode::invalid_argument,
                   concat("The ", what, " is null. Pass the trainer's, or use from_launcher()."));
}

// Each rank counts its groups of each size on this store, so all give the nth the same prefix.
StorePointer next_private_store(const StorePointer& store, int rank, int size) {
  const std::int64_t number = store->add(concat("rankwise/", size, "/made by ", rank), 1);
  return c10::make_intrusive<c10d::PrefixStore>(concat("rankwise/", size, "/", number), store);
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
  const Clock::time_point deadline = Clock::now() + options.timeout;
  std::unique_ptr<RollCall> roll_call;
  c10::intrusive_ptr<c10d::Backend> gloo;
  try {
    const StorePointer ours = next_private_store(store, rank, size);
    roll_call = std::make_unique<RollCall>(ours, rank, size);
    roll_call->enter_exchange();
    gloo = detail::connect_gloo(ours, rank, size, options.timeout);
    roll_call->leave_exchange();
  } catch (const std::exception& error) {
    detail::while_making_group([&] { raise_failure(error, roll_call.get(), deadline); });
  }
  return Group(std::make_unique<C10dTransport>(std::move(gloo), at::kCPU, std::move(roll_call)),
               options);
}

Group from_torch(const c10::intrusive_ptr<c10d::ProcessGroup>& group, const GroupOptions& options) {
  require_given(group, "process group");
  require_given(group->getStore(), "process group's store");
  return from_store(group->getStore(), group->getRank(), group->getSize(), options);
}

Group borrow_torch(const c10::intrusive_ptr<c10d::ProcessGroup>& group,
                   const GroupOptions& options) {
  require_given(group, "process group");
  detail::check(options);  // Before the store counts this group.
  const c10::Device device = exchange_device(*group);
  std::unique_ptr<RollCall> roll_call;
  if (const StorePointer store = group->getStore()) {
    roll_call =
        std::make_unique<RollCall>(next_private_store(store, group->getRank(), group->getSize()),
                                   group->getRank(), group->getSize());
  }
  return Group(std::make_unique<C10dTransport>(group->getBackend(device.type()), device,
                                               std::move(roll_call)),
               options);
}

Group borrow_torch(const c10::intrusive_ptr<c10d::Backend>& backend, c10::Device device,
                   const GroupOptions& options) {
  require_given(backend, "backend");
  return Group(std::make_unique<C10dTransport>(backend, device, nullptr), options);
}

}  // namespace rankwise
